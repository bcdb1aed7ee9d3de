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
