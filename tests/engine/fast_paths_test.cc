// Rules that spare a pass over the data or a portable kernel.
#include "tests/engine/harness.h"

namespace octet::internal {
namespace {

TEST(Planes, AreScaledAndShiftedInOnePassIfBothArePerChannel) {
  const auto run = [](const std::string& scale) {
    const Outcome outcome =
        RunBothWays(MakeGraph("float[2,8,8,8] x, float" + scale + " wa, float[1,8,1,1] wb",
                              "a = Mul(x, wa) y = Add(a, wb)"));
    EXPECT_TRUE(AllClose(outcome.actual, outcome.expected, 0, 0));
    return outcome.Steps();
  };
  EXPECT_EQ(run("[8,1,1]"), "Mul+Add");
  EXPECT_EQ(run("[8,1]"), "Mul Add");
  EXPECT_EQ(run("[1,8,1]"), "Mul Add");
}

TEST(GroupNorm, StaysChannelsLastAndTakesOverWhatFollows) {
  const auto run = [](const std::string& inputs, const std::string& nodes) {
    const Outcome outcome = RunBothWays(
        MakeGraph("float[2,3,5,9] x, float[12,3,1,1] w, float[12] wa, float[12] wb" + inputs,
                  "c = Conv(x, w) " + nodes));
    EXPECT_TRUE(AllClose(outcome.actual, outcome.expected));
    return outcome.Steps();
  };
  EXPECT_EQ(run("", "y = GroupNormalization<num_groups = 4>(c, wa, wb)"),
            "Reorder Conv GroupNormalization Output");
  const std::string merged =
      "flat = Constant<value_ints = [0, 12, -1]>() r = Reshape(c, flat) "
      "n = InstanceNormalization(r, wa, wb) s = Shape(c) i = Reshape(n, s) "
      "m = Mul(i, wc) a = Add(m, wd) y = Tanh(a)";
  EXPECT_EQ(run(", float[12,1,1] wc, float[12,1,1] wd", merged),
            "Reorder Conv InstanceNormalization+Mul+Add+Tanh Output");
  EXPECT_EQ(run(", float[12,1,1] wc, float[9] wd", merged),
            "Reorder Conv InstanceNormalization+Mul Add+Tanh Output");
}

TEST(Pixels, AreSeparatedIntoPlanesOfBytes) {
  const Outcome outcome =
      RunBothWays(ParseGraph(R"(g (float[2,7,9,3] x) => (uint8[] y) <float s = {0.004}> {
      a = Abs(x) q = QuantizeLinear(a, s) y = Transpose<perm = [0, 3, 1, 2]>(q) })"));
  EXPECT_TRUE(AllClose(outcome.actual, outcome.expected, 0, 0));
}

TEST(Scan, StacksIntoTheCallersBuffersInAnyOrder) {
  const Graph graph = ParseGraph(R"(g (float[2,2] x) => (float[] a, float[] b, float[] c) {
      a, b, c = Scan<num_scan_inputs = 1, scan_output_directions = [0, 1, 0], scan_output_axes = [0, 0, 1],
          body = each (float[2] row) => (float[2] p, float[2] q, float[2] r) {
            p = Identity(row) q = Identity(row) r = Identity(row) }>(x) })");
  std::vector<Tensor> buffers(3);
  for (Tensor& buffer : buffers) buffer = Tensor(DType::kFloat32, {2, 2});
  Must(Must(Session::Create(graph, {.threads = 1}))
           ->Run(std::vector{MakeTensor<float>({2, 2}, {1, 2, 3, 4})}, {.outputs = buffers}));
  EXPECT_THAT(ToFloats(buffers[0]), testing::ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(ToFloats(buffers[1]), testing::ElementsAre(3, 4, 1, 2));
  EXPECT_THAT(ToFloats(buffers[2]), testing::ElementsAre(1, 3, 2, 4));
}

TEST(GroupedAttention, FusesWithSeparateOrMergedHeads) {
  for (const char* text : {"g (float[2,6,9,4] q, float[2,2,5,4] k, float[2,2,5,3] v) => (float[] "
                           "y) { y = Attention<is_causal = 1>(q, k, v) }",
                           "g (float[2,9,24] q, float[2,5,8] k, float[2,5,2] v) => (float[] y) { y "
                           "= Attention<q_num_heads = 6, kv_num_heads = 2>(q, k, v) }"}) {
    const Outcome outcome = RunBothWays(ParseGraph(text, 23));
    EXPECT_TRUE(AllClose(outcome.actual, outcome.expected));
    for (const StepProfile& step : outcome.profile) EXPECT_NE(step.kernel, "portable:Attention");
  }
}

}  // namespace
}  // namespace octet::internal
