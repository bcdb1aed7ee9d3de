// What import refuses of int4 weights and ONNX Runtime's transformer operators. Their results are
// compared in tests/conformance.
#include <random>
#include <string>

#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/ir/builder.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_text.h"
#include "tests/support/simplified.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

absl::StatusOr<Graph> ImportText(const std::string& text) {
  return ImportModel(OnnxFromText("g " + text));
}

std::string NBits(const std::string& attributes, const std::string& more_inputs = "") {
  return R"((float[1,4] x) => (float[1,1] y)
      <uint8[1,2,1] w = {1, 2}, float[2] s = {1, 2}, float[3] long = {1, 2, 3}, int32[1] i = {0}> {
      y = com.microsoft.MatMulNBits<)" +
         attributes + ">(x, w, s" + more_inputs + ") }";
}

TEST(BlockedImport, ExplainsDamagedWeights) {
  const std::string sizes = "K = 4, N = 1, block_size = 2";
  EXPECT_EQ(OperatorTypes(Must(ImportText(NBits(sizes)))), "BlockedLinear");
  const std::pair<std::string, std::string> cases[] = {
      {NBits("K = 4, N = 2, block_size = 2"), "packed weights are uint8[1,2,1] where 4"},
      {NBits("K = 4, N = 1, block_size = 4"), "scales are float32[2] where 1"},
      {NBits("K = 4, N = 1, block_size = 0"), "block_size must be even"},
      {NBits("K = 4611686018427387904, N = 4, block_size = 2"), "over the limit"},
      {NBits(sizes + ", bits = 3"), "weights of 3 bits"},
      {NBits(sizes + ", weight_prepacked = 1"), "attribute 'weight_prepacked'"},
      {NBits(sizes, ", long"), "zero points are float32[3] where 2"},
      {NBits(sizes, ", x"), "must be constants"},
      {NBits(sizes, ", , i"), "g_idx"},
      {"(float s) => (float[5] y) <int4[5] w = {1, 2}> { y = DequantizeLinear(w, s) }",
       "tensor 'w': int4[5], two to a byte: it holds 2"},
      {"() => (float[2] y) <int4[2] w = {1}> { y = Relu(w) }", "type int4"},
      {R"((int64[1] i) => (float[1,2] y) <int4[1,2] w = {1}, float[2] s = {1, 2}> {
          y = com.microsoft.GatherBlockQuantized(w, i, s) })",
       "do not suit int4[1,2]"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(ImportText(text), FailsWith(message));
}

TEST(BlockedExport, KeepsOddShapesAndWhetherInputsMayBeRounded) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const auto draw = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
    const int64_t bits = 4 * draw(2);
    const int64_t size = 2 * draw(9);
    const int64_t depth = draw(50);
    const Shape groups = {101 + draw(40), CeilDiv(depth, size)};
    Graph graph = ParseGraph("g (int64[2,N] i) => (float[2,N,M] y) { y = Cast<to = 1>(i) }");
    graph.constants["w"] =
        RandomTensor(random, {groups[0], groups[1], size * bits / 8}, 0, 255, DType::kUint8);
    graph.constants["s"] = RandomTensor(random, groups, -0.01, 0.01);
    graph.constants["z"] = RandomTensor(random, groups, 0, 15, DType::kUint8);
    const std::string zero_points = trial % 2 == 0 ? "z" : "";
    const Attributes sizes = {{"bits", bits}, {"depth", depth}};
    const int64_t rounds = trial / 2 % 2;
    graph.nodes = {{"table", {"BlockedGather", sizes}, {"i", "w", "s", zero_points}, {"x"}},
                   {"head",
                    Operator("BlockedLinear", sizes).Set("round_input", rounds),
                    {"x", "w", "s", zero_points},
                    {"y"}}};
    const Graph again = ExportAndImport(graph);
    ASSERT_EQ(OperatorTypes(again), "BlockedGather BlockedLinear") << trial;
    EXPECT_EQ(again.nodes[0].input(1), again.nodes[1].input(1));
    EXPECT_EQ(again.nodes[1].name, "head");
    EXPECT_EQ(again.nodes[1].op.Int("round_input"), rounds);
    EXPECT_TRUE(again.metadata.empty());
    ExpectSameResults(again, graph);
  }
}

TEST(VendorAttention, RefusesWhatItDoesNotImplement) {
  const auto call = [](const std::string& node) {
    return ImportText(
        "(float[1,2,8] x, float[1,1,2,2] m, float[] any) => (float[] y) { y = com.microsoft." +
        node + " }");
  };
  const std::string grouped = "GroupQueryAttention<num_heads = 2, kv_num_heads = 1";
  EXPECT_THAT(call("Attention<num_heads = 2, do_rotary = 1>(x, x)"), FailsWith("'do_rotary'"));
  EXPECT_THAT(call("Attention<num_heads = 2>(x, x, , m)"), FailsWith("mask of rank 4"));
  EXPECT_THAT(call("Attention<num_heads = 2>(x, x, , any)"), FailsWith("rank of 'any'"));
  EXPECT_THAT(call("Attention(x, x)"), FailsWith("'num_heads' is missing"));
  EXPECT_THAT(call("MultiHeadAttention<num_heads = 2>(x)"), FailsWith("packed"));
  EXPECT_THAT(call(grouped + ", smooth_softmax = 1>(x, x, x, , , x, x)"),
              FailsWith("smooth_softmax"));
  EXPECT_THAT(call(grouped + ">(x, x, x, , , x, x, , , , , x)"), FailsWith("input 11"));
  EXPECT_THAT(call("RotaryEmbedding<scale = 2.0>(x, x, x, x)"), FailsWith("scale"));
}

TEST(VendorAttention, ACacheThatDisagreesWithItsLengthsIsAnError) {
  Graph graph = Must(ImportText(R"((float[B,T,4] x, float[B,1,P,4] a, float[B,1,Q,4] b, int32[B] n,
      int32 total) => (float[B,T,4] y) {
      h = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(x, x, x, a, a, n, total)
      y = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(h, h, h, b, b, n, total)
      })"));
  Must(Simplify(graph));
  const auto session = Must(Session::Create(graph, {.threads = 1}));
  const auto run = [&](int64_t first, int64_t second, int32_t last, int32_t total) {
    return session->Run(std::vector{Tensor(DType::kFloat32, {2, 2, 4}),
                                    Tensor(DType::kFloat32, {2, 1, first, 4}),
                                    Tensor(DType::kFloat32, {2, 1, second, 4}),
                                    MakeVector<int32_t>({total - 1, last}), MakeScalar(total)});
  };
  EXPECT_TRUE(run(3, 3, 4, 5).ok());
  EXPECT_TRUE(run(0, 0, 0, 2).ok());
  for (const auto& result : {run(8, 8, 4, 5), run(3, 2, 4, 5), run(3, 3, 3, 5), run(0, 0, 2, 2)})
    EXPECT_THAT(result, FailsWith("each cache must hold exactly"));
}

}  // namespace
}  // namespace octet::internal
