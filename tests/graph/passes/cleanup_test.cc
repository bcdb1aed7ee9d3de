#include <random>

#include "absl/strings/substitute.h"
#include "engine/simplify.h"
#include "graph/passes/known_shapes.h"
#include "tests/graph/passes/forms.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

constexpr char kX[] = "float[N,4] x";

TEST(ConstantFolding, GivesTheSameWeightsHoweverTheyAreWritten) {
  const std::string values = "{1, 2, 3, 4}";
  const std::pair<std::string, std::string> spellings[] = {
      {") => (float[1,2] y) <float[2,2] w = " + values + ">", ""},
      {", float[2,2] w) => (float[1,2] y) <float[2,2] w = " + values + ">", ""},
      {") => (float[1,2] y)", "w = Constant<value = float[2,2] " + values + ">()"},
      {") => (float[1,2] y) <float[2,2] v = " + values + ">", "w = Identity(v)"},
      {") => (float[1,2] y) <float[2,2] v = {1, 3, 2, 4}>", "w = Transpose(v)"},
      {") => (float[1,2] y) <double[2,2] v = " + values + ">", "w = Cast<to = 1>(v)"},
  };
  for (const auto& [head, nodes] : spellings) {
    const Graph graph = SimplifyAndCompare(
        ParseGraph(absl::StrCat("g (float[1,2] x", head, "{", nodes, " y = MatMul(x, w) }")));
    ASSERT_EQ(OperatorTypes(graph), "MatMul");
    EXPECT_EQ(graph.inputs.size(), 1);
    EXPECT_TRUE(Identical(*graph.Constant(graph.nodes[0].input(1)),
                          MakeTensor<float>({2, 2}, {1, 2, 3, 4})));
  }
}

TEST(ConstantFolding, ShapesAndLimits) {
  const std::string flatten =
      "s = Shape(x) n = Gather(s, first) t = Concat<axis = 0>(last, n) r = Relu(x) y = Reshape(r, "
      "t)";
  ExpectForms({
      {"Relu Reshape", "float[2,3,4] x", flatten},
      {"Relu Reshape", "float[N,3,4] x", flatten},
      {"Shape Gather Concat Relu Reshape", "float[2,N,4] x", flatten},
      {"Expand ReduceSum Add", kX,
       "s = Constant<value_ints = [1024, 1024]>() e = Expand(one, s) r = ReduceSum(e) y = Add(x, "
       "r)"},
      {"RandomUniform Add", kX, "r = RandomUniform<shape = [4], seed = 1.0>() y = Add(x, r)"},
      {"", kX, "y = Add(one, two)"},
  });
}

TEST(ConstantFolding, LeavesANodeThatFailsForRunTime) {
  Graph graph = ParseForm({"", "float[3] A, float[4] B", "y = Add(A, B)"});
  Must(Simplify(graph));
  EXPECT_EQ(OperatorTypes(graph), "Add");
}

TEST(ConstantFolding, KeepsWeightsQuantized) {
  const std::string inputs = "float[N,4] x, int8[3,4] W, float[3] P, float[4,3] F";
  const std::string dequantize = "d = DequantizeLinear<axis = 0>(W, P) ";
  ExpectForms({
      {"DequantizeLinear MatMul", inputs, dequantize + "t = Transpose(d) y = MatMul(x, t)"},
      {"DequantizeLinear", inputs,
       dequantize + "s = Constant<value_ints = [1, 3, 2, 2]>() y = Reshape(d, s)"},
      {"DequantizeLinear Reshape", inputs, dequantize + "y = Reshape(d, last)"},
      {"DequantizeLinear MatMul", inputs,
       "q = QuantizeLinear(F, half) d = DequantizeLinear(q, half) y = MatMul(x, d)"},
  });
}

TEST(Branches, AConstantConditionLeavesOneAndPassesReachTheRest) {
  const std::string branches = R"(k = Add(W, W) y = If(c) <
      then_branch = t () => (float[] p) { s = Sigmoid(x) m = Mul(x, s) p = Mul(m, k) },
      else_branch = e () => (float[] q) { q = Identity(k) }>)";
  ExpectForms({
      {"Swish Mul", "float[4] x, float[4] W", "c = Less(one, two)" + branches},
      {"", "float[4] x, float[4] W", "c = Less(two, one)" + branches},
  });
  const Graph graph =
      SimplifyAndCompare(ParseForm({"", "float[4] x, float[4] W, bool c", branches}));
  ASSERT_EQ(OperatorTypes(graph), "If");
  EXPECT_EQ(OperatorTypes(*graph.nodes[0].op.GraphValue("then_branch")), "Swish Mul");
}

TEST(NoOps, GoButOutputsKeepTheirNames) {
  const std::string slice = "b = Constant<value_ints = [0]>() e = Constant<value_ints = [";
  ExpectForms({
      {"Relu", kX, "a = Identity(x) b = Relu(a) c, mask = Dropout(b) y = Identity(c)"},
      {"Relu", kX,
       "a = Cast<to = 1>(x) b = Mul(one, a) c = Flatten(b) d = Concat<axis = 0>(c) y = Relu(d)"},
      {"Identity", kX, "y = Add(x, zero)"},
      {"Sub", kX, "y = Sub(zero, x)"},
      {"Add", kX, "y = Sum(x, x)"},
      {"Identity", kX, slice + "9223372036854775807]>() y = Slice(x, b, e)"},
      {"Slice", kX, slice + "100]>() y = Slice(x, b, e)"},
  });
  const Graph twins =
      SimplifyAndCompare(ParseGraph("g (float[2] x) => (float[2] a, float[2] b, float[2] c) { r = "
                                    "Relu(x) a = Identity(r) b = Identity(r) c = Relu(x) }"));
  EXPECT_EQ(OperatorTypes(twins), "Relu Identity Identity");
}

TEST(CommonSubexpressions, MergeOnlyWhatIsEqual) {
  ExpectForms({
      {"Mul Add", kX,
       "k = Constant<value_float = 2.0>() a = Mul(x, two) b = Mul(x, k) y = Add(a, b)"},
      {"Elu Elu Add", kX, "a = Elu<alpha = 1.0>(x) b = Elu<alpha = 1.0000001>(x) y = Add(a, b)"},
  });
}

TEST(Requantization, RemovesOnlyWhatIsExact) {
  const auto pair = [](const std::string& in, const std::string& out,
                       const std::string& scale = "half") {
    return absl::StrCat(" q", out, " = QuantizeLinear(", in, ", ", scale, ", Z) ", out,
                        " = DequantizeLinear(q", out, ", ", scale, ", Z) ");
  };
  const std::string inputs = "float[1,2,4,4] x, uint8 Z, float[2,2,3,3] W";
  const std::string q = "QuantizeLinear DequantizeLinear";
  ExpectForms({
      {q, inputs, pair("x", "a") + pair("a", "y")},
      {q + " " + q, inputs, pair("x", "a") + pair("a", "y", "three")},
      {"Clip " + q, inputs,
       pair("x", "a") + "m = Min(a, two)" + pair("m", "b") + "r = Relu(b)" + pair("r", "y")},
      {q + " Conv", inputs,
       pair("x", "a") + "p = Constant<value_ints = [1, 1]>() b = Pad(a, p, zero, last)" +
           pair("b", "c") + "y = Conv(c, W)"},
      {q, inputs,
       "z = Constant<value = uint8 {0}>() a = QuantizeLinear(x, half, z) b = DequantizeLinear(a, "
       "half, z) y = Relu(b)"},
      {q + " Relu", inputs, pair("x", "a") + "y = Relu(a)"},
  });
}

// Whatever is claimed about a value before the sizes are known must hold when the graph runs.
TEST(KnownShapes, AgreeWithARun) {
  Graph graph =
      ParseForm({"", "float[N,4,H,6] x, float[2,4,3,3] W, float[6,5] M, float[4,1,1] B", R"(
      c = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, W) p = GlobalMaxPool(c) f = Flatten(p)
      a = Add(x, B) m = MatMul(a, M) t = Transpose(m) u = Unsqueeze(t, first) v = Squeeze(u, first)
      r = ReduceSum<keepdims = 0>(v, last) i = ArgMax<axis = 1>(r) k = Concat<axis = 1>(x, a)
      s = Shape(k) n = Slice(s, first, last) j = Concat<axis = 0>(last, n) y = Reshape(k, j)
      g = Gather<axis = 3>(x, first) l = Less(g, x) w = Where(l, x, zero) o = ConstantOfShape(s)
      e = Expand(B, j2) j2 = Shape(g) h1, h2 = Split<axis = 1, num_outputs = 2>(x))"});
  const KnownShapes shapes(graph);
  EXPECT_EQ(shapes.Of(graph, "t").shape, (Shape{5, -1, 4, -1}));
  EXPECT_EQ(shapes.Of(graph, "y").shape, (Shape{-1, 8, -1}));
  graph.outputs.clear();
  for (const Node& node : graph.nodes)
    graph.outputs.push_back({node.output(), shapes.Of(graph, node.output()).dtype});
  const std::vector<Tensor> values = RunOnSeededInputs(graph);
  for (size_t i = 0; i < values.size(); ++i) {
    const ValueInfo info = shapes.Of(graph, graph.outputs[i].name);
    SCOPED_TRACE(graph.outputs[i].name);
    EXPECT_EQ(info.dtype, values[i].dtype());
    ASSERT_EQ(info.rank(), values[i].rank());
    for (int axis = 0; axis < info.rank(); ++axis)
      EXPECT_THAT((*info.shape)[axis], testing::AnyOf(-1, values[i].shape()[axis]));
  }
}

// Random graphs of the operators that the passes rewrite, with values that have several readers.
TEST(Simplify, KeepsTheResultsOfRandomGraphs) {
  const char* const steps[] = {"Conv($0, W)",
                               "Conv($0, W, B)",
                               "BatchNormalization($0, B, B, B, P)",
                               "MatMul($0, M)",
                               "Add($0, $1)",
                               "Add($0, B)",
                               "Mul(C, $0)",
                               "Sub(C, $0)",
                               "Div($0, six)",
                               "Add($0, three)",
                               "Mul($0, one)",
                               "Sigmoid($0)",
                               "Mul($0, $1)",
                               "Relu($0)",
                               "Clip($0, zero, six)",
                               "Min($0, one)",
                               "Identity($0)",
                               "Tanh($0)",
                               "Transpose<perm = [0, 2, 3, 1]>($0)",
                               "Transpose<perm = [0, 3, 1, 2]>($0)"};
  std::mt19937 random(3);
  for (int trial = 0; trial < 200; ++trial) {
    std::string nodes = "v0 = Tanh(x)";
    for (int i = 1; i <= 9; ++i) {
      const auto recent = [&](int reach) {
        return absl::StrCat("v", std::max<int>(0, i - 1 - static_cast<int>(random() % reach)));
      };
      const std::string operand = recent(random() % 4 == 0 ? 3 : 1);
      const std::string other = recent(4);
      absl::StrAppend(&nodes, " v", i, " = ",
                      absl::Substitute(steps[random() % std::size(steps)], operand, other));
    }
    SimplifyAndCompare(ParseForm(
        {"",
         "float[N,2,2,2] x, float[2,2,1,1] W, float[2,2] M, float[2] B, float[2] P, float[2,1,1] C",
         absl::StrCat(nodes, " y = Add(v9, v", random() % 10, ")")}));
  }
}

}  // namespace
}  // namespace octet::internal
