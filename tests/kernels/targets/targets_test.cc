#include "kernels/targets/targets.h"

#include "gtest/gtest.h"
#include "tests/kernels/targets/runnable.h"

namespace octet::internal {
namespace {

class EachTarget : public testing::TestWithParam<Isa> {};

TEST_P(EachTarget, IsTestedOnThisCpu) {
  const Isa isa = GetParam();
  const Target* const target = TargetOf(isa);
  ASSERT_EQ(target != nullptr, CanRun(isa));
  if (target == nullptr) GTEST_SKIP() << "this CPU cannot run " << Name(isa) << ": no test does";
  EXPECT_EQ(target->rows.name, Name(isa));
  EXPECT_EQ(target->int8.panel, isa >= Isa::kAvx512 ? 32 : 16);
  EXPECT_EQ(target->floats.panel(), target->int8.panel);
  EXPECT_EQ(target->int8.has_dot, isa != Isa::kAvx2 && isa != Isa::kAvx512);
}

INSTANTIATE_TEST_SUITE_P(Targets, EachTarget, testing::ValuesIn(kAllTargets),
                         [](const auto& info) { return std::string(Name(info.param)); });

}  // namespace
}  // namespace octet::internal
