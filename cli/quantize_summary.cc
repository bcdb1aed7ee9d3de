#include "cli/quantize_summary.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/format.h"
#include "cli/scores.h"
#include "octet/inspect.h"

namespace octet::internal {
namespace {

constexpr size_t kMostNamesShown = 4;

bool IsInt8(const LayerReport& layer) {
  return layer.precision == Precision::kInt8Static || layer.precision == Precision::kInt8Dynamic;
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

}  // namespace

std::string FormatSummary(const std::string& model, const std::string& output,
                          const CheckedModel& result) {
  const int64_t before = ModelBytes(model);
  const int64_t after = ModelBytes(output);
  const std::vector<LayerReport>& layers = result.report.layers;
  std::vector<std::vector<std::string>> rows = {
      {"size", absl::StrFormat("%s -> %s (%s)", FormatBytes(before), FormatBytes(after),
                               FormatPercent(static_cast<double>(after) / before))},
      {"int8", absl::StrFormat("%s of the multiply-adds, in %d of %d layers",
                               FormatPercent(result.report.int8_mac_share),
                               std::ranges::count_if(layers, IsInt8), layers.size())}};
  std::string errors;
  if (const auto& evaluation = result.check.evaluation) {
    const Timing& timing = evaluation->models[1].timing;
    rows.push_back(
        {"speed", absl::StrFormat("%s -> %s a call (speed-up %.2fx)",
                                  FormatMilliseconds(evaluation->models[0].timing.median_ms),
                                  FormatMilliseconds(timing.median_ms), result.check.speedup)});
    errors = absl::StrCat(
        "\nError against the float model, on ",
        result.check.samples == CheckedOn::kRandomInputs
            ? "random inputs"
            : absl::StrCat(evaluation->samples, " samples of ", FormatDataName(result.check.data_name)),
        "\n", FormatOutputErrors(evaluation->models[1].outputs));
    if (result.check.verdict == Verdict::kCloseOnCalibrationSamples)
      errors +=
          "These are calibration samples. To check the accuracy, give others as --eval-data.\n";
    if (!evaluation->models[0].metrics.empty()) {
      absl::StrAppend(&errors, "\n", FormatScores({model, output}, *evaluation));
    }
  }
  return absl::StrCat("Wrote ", output, "\n", FormatTable("ll", rows), errors,
                      FormatFloatLayers(layers));
}

}  // namespace octet::internal
