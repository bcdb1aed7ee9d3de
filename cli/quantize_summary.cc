#include "cli/quantize_summary.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/format.h"
#include "cli/scores.h"
#include "quant/api/verdict.h"
#include "quant/qdq/names.h"

namespace octet::internal {
namespace {

constexpr size_t kMostNamesShown = 4;

bool IsInt8(const LayerReport& layer) {
  return layer.precision == Precision::kInt8Static || layer.precision == Precision::kInt8Dynamic;
}

// The ratio of the two times that are shown.
double Speedup(const Evaluation& evaluation) {
  return evaluation.models[0].timing.median_ms / evaluation.models[1].timing.median_ms;
}

// One line per reason, in order of first use.
std::string FormatFloatLayers(const std::vector<LayerReport>& layers) {
  std::vector<std::string_view> reasons;
  std::map<std::string_view, std::vector<std::string_view>> names;
  for (const LayerReport& layer : layers) {
    if (IsInt8(layer)) continue;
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

std::string SummaryText(const QuantizeSummary& summary) {
  const int64_t before = FileBytes(summary.model_path);
  const int64_t after = FileBytes(summary.output_path);
  const std::vector<LayerReport>& layers = summary.report.layers;
  std::vector<std::vector<std::string>> rows = {
      {"size", absl::StrFormat("%s -> %s (%s)", FormatBytes(before), FormatBytes(after),
                               FormatPercent(static_cast<double>(after) / before))},
      {"int8", absl::StrFormat("%s of the multiply-adds, in %d of %d layers",
                               FormatPercent(summary.report.int8_mac_share),
                               std::ranges::count_if(layers, IsInt8), layers.size())}};
  std::string errors;
  if (const auto& evaluation = summary.evaluation) {
    const Timing& timing = evaluation->models[1].timing;
    rows.push_back(
        {"speed", absl::StrFormat("%s -> %s a call (speed-up %.2fx)",
                                  FormatMilliseconds(evaluation->models[0].timing.median_ms),
                                  FormatMilliseconds(timing.median_ms), Speedup(*evaluation))});
    errors =
        absl::StrCat("\nError against the float model, on ",
                     summary.data_path.empty()
                         ? "random inputs"
                         : absl::StrCat(evaluation->samples, " samples of ", summary.data_path),
                     "\n", FormatOutputErrors(evaluation->models[1].outputs));
    if (!evaluation->models[0].metrics.empty()) {
      absl::StrAppend(&errors, "\n",
                      FormatScores({summary.model_path, summary.output_path}, *evaluation));
    }
  }
  return absl::StrCat("Wrote ", summary.output_path, "\n", FormatTable("ll", rows), errors,
                      FormatFloatLayers(layers));
}

Json SummaryJson(const QuantizeSummary& summary) {
  const auto layer_to_json = [](const LayerReport& layer) {
    return Json::Object({{"name", layer.name},
                         {"op", layer.type},
                         {"precision", NameIn(kPrecisions, layer.precision)},
                         {"reason", layer.reason},
                         {"multiply_adds", layer.multiply_adds}});
  };
  const auto& evaluation = summary.evaluation;
  Json json =
      Json::Object({{"path", summary.output_path},
                    {"bytes", FileBytes(summary.output_path)},
                    {"float_bytes", FileBytes(summary.model_path)},
                    {"samples", summary.report.samples},
                    {"int8_mac_share", summary.report.int8_mac_share},
                    {"outputs", OutputErrorsToJson(evaluation ? evaluation->models[1].outputs
                                                              : std::vector<OutputError>())},
                    {"layers", Json::List(summary.report.layers, layer_to_json)}});
  if (!evaluation) return json;
  return json.Set("compared_on", summary.data_path.empty() ? Json() : Json(summary.data_path))
      .Set("compared_samples", evaluation->samples)
      .Set("float_ms", evaluation->models[0].timing.median_ms)
      .Set("int8_ms", evaluation->models[1].timing.median_ms)
      .Set("speedup", Speedup(*evaluation))
      .Set("models", ScoresToJson({summary.model_path, summary.output_path}, *evaluation));
}

std::vector<std::string> Warnings(const QuantizeSummary& summary) {
  std::vector<std::string> warnings = summary.report.warnings;
  if (!summary.evaluation) return warnings;
  for (const std::string& warning : summary.evaluation->warnings) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
  const ModelScore& score = summary.evaluation->models[1];
  for (const OutputError& output : score.outputs) {
    if (output.sqnr_db >= kLeastGoodSqnr || summary.data_path.empty()) continue;
    warnings.push_back(
        absl::StrCat("the int8 model is inaccurate: output '", output.name,
                     "' has an SQNR of only ", FormatDecibels(output.sqnr_db),
                     "; check the data's preprocessing, then try --effort best or --keep-float"));
  }
  if (summary.data_path.empty()) {
    warnings.emplace_back(
        "accuracy is unchecked, since random inputs say little about it; give --eval-data, or run "
        "`octet eval`");
  }
  if (Speedup(*summary.evaluation) < kLeastUsefulSpeedup) {
    warnings.push_back(
        absl::StrFormat("the int8 model is no faster on this CPU (speed-up %.2fx); `octet bench "
                        "--profile` shows where the time goes",
                        Speedup(*summary.evaluation)));
  }
  return warnings;
}

}  // namespace

Outcome Summarize(const QuantizeSummary& summary) {
  return {SummaryText(summary), SummaryJson(summary), Warnings(summary)};
}

}  // namespace octet::internal
