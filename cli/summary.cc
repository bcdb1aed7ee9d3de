#include "cli/summary.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/format.h"
#include "octet/inspect.h"

namespace octet::internal {
namespace {

constexpr size_t kMostNamesShown = 4;

bool IsInt8(const LayerReport& layer) {
  return layer.precision == Precision::kInt8Static || layer.precision == Precision::kInt8Dynamic;
}

bool IsWeightOnly(const LayerReport& layer) { return layer.precision == Precision::kWeightOnly; }

std::vector<std::string> RowOfLayers(const QuantizeReport& report) {
  const std::vector<LayerReport>& layers = report.layers;
  if (std::ranges::none_of(layers, IsWeightOnly)) {
    return {"int8", absl::StrFormat("%s of the multiply-adds, in %d of %d layers",
                                    FormatPercent(report.int8_mac_share),
                                    std::ranges::count_if(layers, IsInt8), layers.size())};
  }
  std::vector<std::string> parts;
  for (const int bits : {4, 8}) {
    if (const auto count = std::ranges::count(layers, bits, &LayerReport::weight_bits); count > 0)
      parts.push_back(absl::StrCat(bits, " bits in ", count));
  }
  return {"weights",
          absl::StrCat(absl::StrJoin(parts, " and "), " of ", layers.size(), " layers, ",
                       report.samples > 0 ? absl::StrCat("fitted to ", report.samples, " samples")
                                          : "rounded to nearest")};
}

// One line per reason, in order of first use.
std::string FormatFloatLayers(const std::vector<LayerReport>& layers) {
  std::vector<std::string_view> reasons;
  std::map<std::string_view, std::vector<std::string_view>> names;
  for (const LayerReport& layer : layers) {
    if (IsInt8(layer) || IsWeightOnly(layer)) continue;
    if (!names.contains(layer.reason)) reasons.push_back(layer.reason);
    names[layer.reason].push_back(layer.name);
  }
  std::string text = reasons.empty() ? "" : "\nStayed float\n";
  for (std::string_view reason : reasons) {
    const std::span all(names[reason]);
    const size_t shown = std::min(all.size(), kMostNamesShown);
    absl::StrAppend(&text, "  ", absl::StrJoin(all.first(shown), ", "),
                    shown < all.size() ? absl::StrCat(" and ", all.size() - shown, " more") : "",
                    ": ", reason, "\n");
  }
  return text;
}

std::string FormatMetric(const std::string& name, double value) {
  if (std::isnan(value)) return "n/a";
  if (name == "sqnr_db") return FormatDecibels(value);
  if (name == "cosine") return absl::StrFormat("%.6f", value);
  for (const char* plain :
       {"mse", "rmse", "mae", "loss", "mcc", "pearson", "spearman", "corr", "perplexity", "kl"}) {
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

std::string FormatCheck(const std::string& model, const std::string& output,
                        std::vector<std::vector<std::string>> rows, const ModelCheck& check,
                        std::string_view seen_samples) {
  const int64_t before = ModelBytes(model);
  const int64_t after = ModelBytes(output);
  rows.insert(rows.begin(),
              {"size", absl::StrFormat("%s -> %s (%s)", FormatBytes(before), FormatBytes(after),
                                       FormatPercent(static_cast<double>(after) / before))});
  const auto& evaluation = check.evaluation;
  if (!evaluation) return FormatTable("ll", rows);
  const std::vector<ModelScore>& scores = evaluation->models;
  rows.push_back(
      {"speed", absl::StrFormat("%s -> %s a call (speed-up %.2fx)",
                                FormatMilliseconds(scores[0].timing.median_ms),
                                FormatMilliseconds(scores[1].timing.median_ms), check.speedup)});
  std::string text = absl::StrCat(
      FormatTable("ll", rows), "\nError against the float model, on ",
      check.samples == CheckedOn::kRandomInputs
          ? "random inputs"
          : absl::StrCat(evaluation->samples, " samples of ", FormatDataName(check.data_name)),
      "\n", FormatOutputErrors(scores[1].outputs));
  // Without scores of the float model there is no table, and these are a decoder's.
  for (const auto& [name, value] : scores[1].metrics) {
    if (!scores[0].metrics.empty()) break;
    if (name == "kl") absl::StrAppend(&text, "KL divergence ", FormatMetric(name, value), "\n");
    if (name == "agreement" && scores[1].metrics[0].first == "kl")
      absl::StrAppend(&text, "top-1 agreement ", FormatMetric(name, value), "\n");
  }
  if (check.verdict == Verdict::kCloseOnCalibrationSamples)
    absl::StrAppend(&text, "These are ", seen_samples,
                    " samples. To check the accuracy, give others as --eval-data.\n");
  if (!scores[0].metrics.empty())
    absl::StrAppend(&text, "\n", FormatScores({model, output}, *evaluation));
  return text;
}

std::string FormatSummary(const std::string& model, const std::string& output,
                          const CheckedModel& result) {
  return absl::StrCat(
      "Wrote ", output, "\n",
      FormatCheck(model, output, {RowOfLayers(result.report)}, result.check, "calibration"),
      FormatFloatLayers(result.report.layers));
}

}  // namespace octet::internal
