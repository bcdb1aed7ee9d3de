// Models in a process that forks, or whose memory is capped.
#include <sys/resource.h>

#include <cmath>
#include <fstream>
#include <thread>

#include "tests/engine/api/network.h"
#include "tests/support/child_process.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

bool Gives(const Model& model, const Tensor& image, const Tensor& expected) {
  const auto outputs = model.Run({{"x", image}});
  return outputs && Identical((*outputs)[0], expected);
}

TEST(Fork, AChildRunsWithAllThreadsWhateverItsParentsOtherThreadsWereDoing) {
  for (const Backend backend : {Backend::kAuto, Backend::kOneDnn}) {
    const Model model = LoadNetwork({.threads = 2, .max_cached_plans = 1, .backend = backend});
    const Tensor image = Image(0, 100, 100);
    const Tensor expected = Value(model.Run({{"x", image}}))[0];
    const auto serve = [&](const std::stop_token& stop) {
      for (int side = 0; !stop.stop_requested(); ++side)
        EXPECT_TRUE(model.WarmUp({{"x", {1, 8, 8, 8 + side % 8}}}));
    };
    const std::jthread first(serve);
    const std::jthread second(serve);
    for (int i = 0; i < 15; ++i)
      ASSERT_EQ(InChild([&] { return Gives(model, image, expected) ? ThreadCount() : 0; }), 2);
  }
}

enum Outcome { kRan = 10, kRefused, kWrongResult, kWrongError, kStaysBroken };

Outcome RunUnderCap(int64_t spare_bytes, const ModelOptions& options, const Tensor& image,
                    const Tensor& expected) {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit lifted{};
  getrlimit(RLIMIT_AS, &lifted);
  const rlimit cap = {static_cast<rlim_t>(pages * getpagesize() + spare_bytes), lifted.rlim_max};
  setrlimit(RLIMIT_AS, &cap);
  const auto model = Model::LoadFromMemory(NetworkBytes().data(), NetworkBytes().size(), options);
  const auto outputs = RunIfLoaded(model, image);
  setrlimit(RLIMIT_AS, &lifted);
  if (outputs && !Identical((*outputs)[0], expected)) return kWrongResult;
  if (!outputs && outputs.error().code != ErrorCode::kOutOfResources) return kWrongError;
  if (!Gives(model ? *model : LoadNetwork(options), image, expected)) return kStaysBroken;
  return outputs ? kRan : kRefused;
}

class MemoryCap : public testing::TestWithParam<std::tuple<int, Backend>> {};

TEST_P(MemoryCap, GivesAResultOrAnErrorAndThenWorksWhenLifted) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer ends a process that reaches its cap";
#endif
  const ModelOptions options{.threads = std::get<0>(GetParam()),
                             .backend = std::get<1>(GetParam())};
  const Tensor image = Image(0, 100, 100);
  const Tensor expected = Value(LoadNetwork(options).Run({{"x", image}}))[0];
  std::vector<int> outcomes(40);
  for (size_t level = 0; level < outcomes.size(); ++level) {
    const int64_t spare_bytes = std::lround(1e5 * std::pow(1.22, level));
    outcomes[level] = InChild([&] { return RunUnderCap(spare_bytes, options, image, expected); });
  }
  EXPECT_THAT(outcomes, testing::Each(testing::AnyOf(kRan, kRefused)));
  EXPECT_EQ(outcomes.front(), kRefused);
  EXPECT_EQ(outcomes.back(), kRan);
}

INSTANTIATE_TEST_SUITE_P(ThreadsAndBackends, MemoryCap,
                         testing::Combine(testing::Values(1, 2),
                                          testing::Values(Backend::kAuto, Backend::kOneDnn)));

}  // namespace
}  // namespace octet::internal
