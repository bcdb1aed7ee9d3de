#include <string>
#include <vector>

#include "graph/base/files.h"
#include "tests/conformance/operators_page.h"
#include "tests/conformance/runner.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

const std::vector<ConformanceCase>& Cases() {
  static const std::vector<ConformanceCase> cases = LoadConformanceCases();
  return cases;
}

TEST(Conformance, EachCasePassesOrIsRefusedByNameInEveryMode) {
  int supported = 0;
  int passed = 0;
  for (const ConformanceCase& test : Cases()) {
    const Outcome reference = RunConformanceCase(test, RunMode::kReference);
    EXPECT_NE(reference.verdict, Outcome::kFailed) << test.name() << ": " << reference.detail;
    for (RunMode mode : {RunMode::kOptimized, RunMode::kConstantWeights}) {
      const Outcome outcome = RunConformanceCase(test, mode);
      EXPECT_EQ(outcome.verdict, reference.verdict)
          << test.name()
          << (mode == RunMode::kOptimized ? ", optimized: " : ", with constant weights: ")
          << outcome.detail;
    }
    if (!test.foreign_types.empty()) continue;
    ++supported;
    if (reference.verdict == Outcome::kPassed) ++passed;
  }
  ASSERT_GT(supported, 1000);
  EXPECT_GE(passed, 0.95 * supported);
}

TEST(OperatorsPage, IsCurrent) {
  const std::string page = Must(ReadFile(kOperatorsPage));
  EXPECT_TRUE(page == UpdateOperatorsPage(page, Cases()))
      << "run: tools/bazel run //tests/conformance:update_docs";
}

}  // namespace
}  // namespace octet::internal
