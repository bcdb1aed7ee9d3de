#include "tests/conformance/operators_page.h"

#include <array>
#include <numeric>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graph/ops/definition.h"
#include "tests/conformance/runner.h"

namespace octet::internal {
namespace {

constexpr std::string_view kMarker =
    "<!-- `tools/bazel run //tests/conformance:update_docs` writes the rest of this page. -->\n";

// The number of cases with each verdict.
using Tally = std::array<int, Outcome::kFailed + 1>;

std::string TallyRow(std::string_view label, const Tally& tally) {
  return absl::StrCat("| ", label, " | ", std::accumulate(tally.begin(), tally.end(), 0), " | ",
                      absl::StrJoin(tally, " | "), " |\n");
}

std::string Results(const std::vector<ConformanceCase>& cases) {
  Tally all{}, supported{}, foreign{};
  std::set<std::string> missing;
  for (const ConformanceCase& test : cases) {
    const Outcome::Verdict verdict = RunConformanceCase(test, RunMode::kOptimized).verdict;
    ++all[verdict];
    ++(test.foreign_types.empty() ? supported : foreign)[verdict];
    if (verdict != Outcome::kRefused || !test.foreign_types.empty()) continue;
    std::set<std::string> causes = test.operators;
    if (causes.size() > 1)
      std::erase_if(causes,
                    [](const std::string& type) { return FindDefinition(type) != nullptr; });
    missing.merge(causes);
  }
  return absl::StrCat(
      "| Cases | Count | Pass | Random | Erratum | Outdated | Refused | Wrong "
      "|\n|---|--:|--:|--:|--:|--:|--:|--:|\n",
      TallyRow("Inputs and outputs of supported types", supported), TallyRow("Others", foreign),
      TallyRow("The whole suite", all), "\nThe refused cases of supported types use ",
      absl::StrJoin(missing, ", "), ".\n");
}

std::string CountRange(int least, int most) {
  if (most == kAnyCount) return absl::StrCat(least, " or more");
  return least == most ? absl::StrCat(least) : absl::StrCat(least, " to ", most);
}

std::string OperatorTable() {
  std::string table =
      "| Operator | Inputs | Outputs | Attributes (required in bold) |\n|---|---|---|---|\n";
  for (const OpDefinition* definition : AllDefinitions()) {
    if ((definition->traits & OpDefinition::kInternal) != 0) continue;
    std::vector<std::string> names;
    for (std::string_view entry : absl::StrSplit(definition->attributes, ' ', absl::SkipEmpty())) {
      const char* bold = entry.ends_with('!') ? "**" : "";
      names.push_back(absl::StrCat(bold, entry.substr(0, entry.find(':')), bold));
    }
    absl::StrAppend(&table, "| ", definition->type, " | ",
                    CountRange(definition->min_inputs, definition->max_inputs), " | ",
                    CountRange(1, definition->max_outputs), " | ", absl::StrJoin(names, ", "),
                    " |\n");
  }
  return table;
}

}  // namespace

std::string UpdateOperatorsPage(std::string_view page, const std::vector<ConformanceCase>& cases) {
  return absl::StrCat(page.substr(0, page.find(kMarker)), kMarker, "\n", Results(cases),
                      "\n## Operator table\n\n", OperatorTable());
}

}  // namespace octet::internal
