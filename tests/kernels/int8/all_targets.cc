#include "tests/kernels/int8/all_targets.h"

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "kernels/int8/conv.h"
#include "kernels/targets/targets.h"
#include "tests/kernels/targets/runnable.h"

namespace octet::internal {
namespace {

std::string VariantOn(Isa isa, const std::string& variant) {
  const size_t bar = variant.find('|');
  if (!TargetOf(isa)->int8.has_dot) return variant.substr(0, bar);
  if (bar != std::string::npos) return variant.substr(bar + 1);
  return absl::StrReplaceAll(variant, {{"_quads", "_dot"}, {"_pairs", "_dot"}});
}

}  // namespace

std::vector<double> RunOnAllTargets(const Layer& layer, const std::string& variant,
                                    KernelContext context) {
  std::vector<double> first;
  for (const Isa isa : RunnableTargets()) {
    context.isa = isa;
    for (context.threads = 1; context.threads <= 3; ++context.threads) {
      const Outcome outcome = RunLayer(layer, MakeInt8Conv, context);
      EXPECT_THAT(outcome.kernel,
                  testing::StartsWith(absl::StrCat(Name(isa), ":", VariantOn(isa, variant))));
      if (first.empty()) first = outcome.outputs;
      EXPECT_TRUE(outcome.outputs == first)
          << outcome.kernel << " differs with " << context.threads
          << " threads: " << MatchesPlainLoop(layer, outcome.outputs).message();
    }
  }
  return first;
}

}  // namespace octet::internal
