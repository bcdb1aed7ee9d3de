#include "cli/quantize_summary.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/format.h"
#include "cli/scores.h"
#include "quant/api/evaluation/loaded_model.h"
#include "quant/qdq/names.h"

namespace octet::internal {
namespace {

constexpr size_t kMostNamesShown = 4;

bool IsInt8(const LayerReport& layer) {
  return layer.precision == Precision::kInt8Static || layer.precision == Precision::kInt8Dynamic;
}

constexpr Named<Verdict> kVerdicts[] = {
    {"unchecked", Verdict::kUnchecked},
    {"close_on_calibration_samples", Verdict::kCloseOnCalibrationSamples},
    {"accurate", Verdict::kAccurate},
    {"lengths_differ", Verdict::kLengthsDiffer},
    {"inaccurate", Verdict::kInaccurate}};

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
  const int64_t before = ModelBytes(summary.model_path);
  const int64_t after = ModelBytes(summary.output_path);
  const std::vector<LayerReport>& layers = summary.report.layers;
  std::vector<std::vector<std::string>> rows = {
      {"size", absl::StrFormat("%s -> %s (%s)", FormatBytes(before), FormatBytes(after),
                               FormatPercent(static_cast<double>(after) / before))},
      {"int8", absl::StrFormat("%s of the multiply-adds, in %d of %d layers",
                               FormatPercent(summary.report.int8_mac_share),
                               std::ranges::count_if(layers, IsInt8), layers.size())}};
  std::string errors;
  if (const auto& evaluation = summary.check.evaluation) {
    const Timing& timing = evaluation->models[1].timing;
    rows.push_back(
        {"speed", absl::StrFormat("%s -> %s a call (speed-up %.2fx)",
                                  FormatMilliseconds(evaluation->models[0].timing.median_ms),
                                  FormatMilliseconds(timing.median_ms), Speedup(*evaluation))});
    errors = absl::StrCat(
        "\nError against the float model, on ",
        summary.check.samples == CheckedOn::kRandomInputs
            ? "random inputs"
            : absl::StrCat(evaluation->samples, " samples of ", summary.check.data_name),
        "\n", FormatOutputErrors(evaluation->models[1].outputs));
    if (VerdictOf(summary.check) == Verdict::kCloseOnCalibrationSamples)
      errors +=
          "These are calibration samples. To check the accuracy, give others as --eval-data.\n";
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
  const auto& evaluation = summary.check.evaluation;
  const std::string& data_name = summary.check.data_name;
  Json json =
      Json::Object({{"path", summary.output_path},
                    {"bytes", ModelBytes(summary.output_path)},
                    {"float_bytes", ModelBytes(summary.model_path)},
                    {"samples", summary.report.samples},
                    {"int8_mac_share", summary.report.int8_mac_share},
                    {"outputs", OutputErrorsToJson(evaluation ? evaluation->models[1].outputs
                                                              : std::vector<OutputError>())},
                    {"layers", Json::List(summary.report.layers, layer_to_json)}});
  if (!evaluation) return json;
  return json.Set("compared_on", data_name.empty() ? Json() : Json(data_name))
      .Set("verdict", NameIn(kVerdicts, VerdictOf(summary.check)))
      .Set("compared_samples", evaluation->samples)
      .Set("float_ms", evaluation->models[0].timing.median_ms)
      .Set("int8_ms", evaluation->models[1].timing.median_ms)
      .Set("speedup", Speedup(*evaluation))
      .Set("models", ScoresToJson({summary.model_path, summary.output_path}, *evaluation));
}

}  // namespace

Outcome Summarize(const QuantizeSummary& summary) {
  return {SummaryText(summary), SummaryJson(summary), summary.report.warnings};
}

}  // namespace octet::internal
