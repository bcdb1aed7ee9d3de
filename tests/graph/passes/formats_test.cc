#include "engine/simplify.h"
#include "graph/passes/precision.h"
#include "graph/passes/qoperator.h"
#include "tests/graph/passes/forms.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

Graph DynamicLinearGraph(int per_row, DType weights, bool with_zero_point) {
  Graph graph = ParseGraph("g (float[N,S,5] x) => (float[N,S,3] y) { [linear] y = Relu(x) }");
  std::mt19937 random(1);
  graph.constants["w"] = RandomTensor(random, {5, 3}, 0, 127, weights);
  graph.constants["s"] = RandomTensor(random, {3}, 0.01, 0.1);
  graph.nodes[0] = {"linear", {"DynamicLinear", {{"per_row", per_row}}}, {"x", "w", "s"}, {"y"}};
  if (with_zero_point)
    graph.constants[graph.nodes[0].inputs.emplace_back("z")] =
        RandomTensor(random, {3}, 0, 127, weights);
  return graph;
}

TEST(DynamicLinear, ExportsToTheSameBitsAndIsRecognizedAgain) {
  for (int per_row : {0, 1}) {
    for (bool with_zero_point : {false, true}) {
      const Graph graph = DynamicLinearGraph(
          per_row, with_zero_point ? DType::kUint8 : DType::kInt8, with_zero_point);
      const Graph expanded = ExportAndImport(graph);
      ExpectSameResults(expanded, graph, 0);
      const Graph again = SimplifyAndCompare(expanded);
      ASSERT_EQ(OperatorTypes(again), "DynamicLinear");
      EXPECT_EQ(again.nodes[0].op.Int("per_row", -1), per_row);
      EXPECT_EQ(again.nodes[0].name, "linear");
      EXPECT_EQ(again.nodes[0].inputs, graph.nodes[0].inputs);
    }
  }
}

TEST(DynamicLinear, AnyChangedConstantStopsRecognition) {
  const Graph expanded = ExportAndImport(DynamicLinearGraph(1, DType::kInt8, false));
  for (const auto& [name, value] : expanded.constants) {
    if (name == "s") continue;
    Graph changed = expanded;
    Tensor other = Clone(value);
    *other.data<uint8_t>() ^= 1;
    changed.constants[name] = other;
    Must(Simplify(changed));
    EXPECT_NE(OperatorTypes(changed), "DynamicLinear") << name;
  }
}

TEST(Precision, BFloat16SurvivesExportAndSimplifyAndIsUndone) {
  const Graph original = ParseGraph(R"(g (float[1,2] x) => (float[1,2] y)
      <float[2,2] w = {1.00390625, 1.01171875, 3, 4}> { [a] h = MatMul(x, w) [b] y = Gemm(h, w) })");
  Graph graph = original;
  EXPECT_EQ(ConvertToBFloat16(graph, [](const Node& node) { return node.name == "b"; }), 1);
  EXPECT_EQ(OperatorTypes(graph), "MatMul Cast Cast Cast Gemm");
  EXPECT_EQ(ConvertToBFloat16(graph), 1);
  graph = SimplifyAndCompare(ExportAndImport(graph));
  EXPECT_EQ(ConvertToBFloat16(graph), 0);
  for (const auto& [name, weights] : graph.constants) {
    EXPECT_EQ(weights.dtype(), DType::kBFloat16);
    EXPECT_THAT(ToFloats(weights), testing::ElementsAre(1, 1.015625, 3, 4));  // Ties go to even.
  }
  ConvertToFloat32(graph);
  EXPECT_EQ(OperatorTypes(graph), "MatMul Gemm");
  ExpectSameResults(graph, original, 0.05);
}

TEST(QOperator, ConvertsWhereTheResultIsTheSame) {
  struct Case {
    std::string layer;
    std::string zero_point;
    std::string converted;
  };
  const Case cases[] = {
      {"c = Conv(a, w, b)", "7", "QLinearConv"},
      {"l = Conv(a, w) c = Relu(l)", "0", "QLinearConv"},
      {"l = Conv(a, w) c = Relu(l)", "7", ""},
      {"l = Conv(a, w) c = Clip(l, zero, six)", "0", ""},
      {"l = Conv(a, w) top = Constant<value_float = 510.0>() c = Clip(l, zero, top)", "0",
       "QLinearConv"},
      {"o = DequantizeLinear(B, half) c = Conv(a, w, o)", "7", ""},
      {"m = DequantizeLinear<axis = 1>(M, P) c = MatMul(a, m)", "7", "QLinearMatMul"},
      {"m = DequantizeLinear<axis = 0>(M, P) c = MatMul(a, m)", "7", ""},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(each.layer);
    Graph graph = ParseForm(
        {"", "float[1,2,2,2] x, int8[2,2,1,1] W, int8[2,2] M, float[2] P, int32[2] B, uint8 Z",
         "q = QuantizeLinear(x, half, Z) a = DequantizeLinear(q, half, Z) w = "
         "DequantizeLinear<axis = 0>(W, P) "
         "s = Mul(P, half) b = DequantizeLinear<axis = 0>(B, s) z = Constant<value = uint8 {" +
             each.zero_point + "}>() " + each.layer +
             " r = QuantizeLinear(c, two, z) y = DequantizeLinear(r, two, z)"});
    Must(Simplify(graph));
    const Graph original = graph;
    EXPECT_EQ(ConvertToQLinear(graph), each.converted.empty() ? 0 : 1);
    EXPECT_EQ(OperatorTypes(graph), each.converted.empty()
                                        ? OperatorTypes(original)
                                        : "QuantizeLinear " + each.converted + " DequantizeLinear");
    graph.outputs[0].shape = Shape{1, 2, 2, 2};
    ExpectSameResults(ExportAndImport(graph), original, 0);
  }
}

}  // namespace
}  // namespace octet::internal
