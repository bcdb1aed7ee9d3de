#include "cli/scores.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "cli/format.h"

namespace octet::internal {
namespace {

std::string FormatMetric(const std::string& name, double value) {
  if (std::isnan(value)) return "n/a";
  if (name == "sqnr_db") return FormatDecibels(value);
  if (name == "cosine") return absl::StrFormat("%.6f", value);
  for (const char* plain : {"mse", "rmse", "mae", "loss", "mcc", "pearson", "spearman", "corr"}) {
    if (name == plain) return absl::StrFormat("%.4g", value);
  }
  return absl::StrFormat("%.2f%%", 100 * value);
}

}  // namespace

std::string FormatScores(const std::vector<std::string>& paths, const Evaluation& evaluation) {
  std::vector<std::vector<std::string>> rows = {{"model"}};
  for (size_t i = 0; i < paths.size(); ++i) {
    std::vector<std::string> row = {paths[i]};
    for (const auto& [name, value] : evaluation.models[i].metrics) {
      std::vector<std::string>& header = rows[0];
      const size_t column = std::ranges::find(header, name) - header.begin();
      if (column == header.size()) header.push_back(name);
      row.resize(header.size());
      row[column] = FormatMetric(name, value);
    }
    rows.push_back(std::move(row));
  }
  return FormatTable("l" + std::string(rows[0].size() - 1, 'r'), rows);
}

std::string FormatOutputErrors(const std::vector<OutputError>& outputs) {
  std::vector<std::vector<std::string>> rows = {{"output", "SQNR", "cosine"}};
  for (const OutputError& output : outputs) {
    rows.push_back(
        {output.name, FormatDecibels(output.sqnr_db), FormatMetric("cosine", output.cosine),
         output.found_share ? FormatPercent(*output.found_share) + " of its rows found again"
         : output.resized_share > 0
             ? "another length in " + FormatPercent(output.resized_share) + " of the calls"
             : ""});
  }
  return FormatTable("lrrl", rows);
}

}  // namespace octet::internal
