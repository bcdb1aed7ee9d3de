#include "toolkit/evaluate/verdict.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "quant/comparison/comparison.h"

namespace octet::internal {
namespace {

bool IsFarOff(const OutputError& output) {
  return output.decides && output.sqnr_db < kLeastGoodSqnr;
}

bool IsInaccurate(const OutputError& output) {
  return IsFarOff(output) && output.resized_share == 0;
}

std::string FaultOf(const OutputError& output) {
  if (output.sqnr_db == -INFINITY) return "is not finite, or not zero, where the float model's is";
  const std::string found =
      output.found_share
          ? absl::StrFormat(", and %.0f%% of its rows are found again", 100 * *output.found_share)
          : "";
  return absl::StrFormat("has an SQNR of only %.1f dB%s", output.sqnr_db, found);
}

// Where it was measured, it decides: an offset to all of a token's logits changes nothing.
std::optional<double> DivergenceOf(const ModelScore& score) {
  const auto found = std::ranges::find(score.metrics, "kl", &std::pair<std::string, double>::first);
  return found == score.metrics.end() ? std::nullopt : std::optional(found->second);
}

Verdict VerdictOf(const ModelScore& score, CheckedOn samples) {
  constexpr double kMostGoodDivergence = 0.5;
  if (samples == CheckedOn::kRandomInputs) return Verdict::kUnchecked;
  if (const std::optional<double> divergence = DivergenceOf(score)) {
    if (!(*divergence <= kMostGoodDivergence)) return Verdict::kInaccurate;
  } else {
    if (std::ranges::any_of(score.outputs, IsInaccurate)) return Verdict::kInaccurate;
    if (std::ranges::any_of(score.outputs, IsFarOff)) return Verdict::kLengthsDiffer;
  }
  return samples == CheckedOn::kUnseenSamples ? Verdict::kAccurate
                                              : Verdict::kCloseOnCalibrationSamples;
}

}  // namespace

ModelCheck MakeCheck(Evaluation evaluation, CheckedOn samples, std::string data_name) {
  const std::vector<ModelScore>& models = evaluation.models;
  const Verdict verdict = VerdictOf(models[1], samples);
  const double speedup = models[0].timing.median_ms / models[1].timing.median_ms;
  return {std::move(evaluation), samples, std::move(data_name), verdict, speedup};
}

const OutputError* WorstOutput(const ModelCheck& check) {
  if (!check.evaluation) return nullptr;
  const OutputError* worst = nullptr;
  for (const OutputError& output : check.evaluation->models[1].outputs) {
    if (output.decides && (worst == nullptr || output.sqnr_db < worst->sqnr_db)) worst = &output;
  }
  return worst;
}

int64_t SamplesToCheck(const QuantizeReport& report, int64_t times) {
  constexpr int64_t kMultiplyAdds = 50'000'000'000;
  constexpr int64_t kLeastSamples = 4;
  constexpr int64_t kMostSamples = 256;
  int64_t multiply_adds = 1;
  for (const LayerReport& layer : report.layers) multiply_adds += layer.multiply_adds;
  return std::clamp(kMultiplyAdds / multiply_adds / times, kLeastSamples, kMostSamples);
}

std::vector<std::string> WarningsOf(const ModelCheck& check, const std::string& blame,
                                    std::string_view kind) {
  if (!check.evaluation) return {};
  std::vector<std::string> warnings = check.evaluation->warnings;
  const Verdict verdict = check.verdict;
  if (verdict == Verdict::kUnchecked) {
    warnings.emplace_back(
        "accuracy is unchecked, since random inputs say little about it; give --eval-data, or run "
        "`octet eval`");
  } else if (verdict == Verdict::kLengthsDiffer) {
    warnings.push_back("accuracy is unchecked where the lengths differ; " + blame);
  } else if (verdict == Verdict::kInaccurate) {
    std::string faults;
    for (const OutputError& output : check.evaluation->models[1].outputs) {
      if (IsInaccurate(output))
        absl::StrAppend(&faults, "output '", output.name, "' ", FaultOf(output), "; ");
    }
    if (const std::optional<double> divergence = DivergenceOf(check.evaluation->models[1]))
      faults = absl::StrFormat("its KL divergence is %.3g; ", *divergence);
    warnings.push_back(absl::StrCat("the ", kind, " model is inaccurate: ", faults, blame));
  }
  if (check.speedup < kLeastUsefulSpeedup) {
    warnings.push_back(
        absl::StrFormat("the %s model is no faster on this CPU (speed-up %.2fx); `octet bench "
                        "--profile` shows where the time goes",
                        kind, check.speedup));
  }
  return warnings;
}

bool HasUnseenSamples(const Data& eval_data, int64_t eval_samples, const Data& calibration_data,
                      int64_t calibration_samples) {
  if (!HasSamples(eval_data)) return false;
  std::error_code error;
  return eval_samples > calibration_samples ||
         !std::filesystem::equivalent(DataName(eval_data), DataName(calibration_data), error);
}

}  // namespace octet::internal
