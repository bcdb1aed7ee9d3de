#include "quant/api/verdict.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "quant/data/comparison.h"
#include "quant/data/sources/open.h"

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

}  // namespace

Verdict VerdictOf(const Check& check) {
  if (!check.evaluation || check.samples == CheckedOn::kRandomInputs) return Verdict::kUnchecked;
  const std::vector<OutputError>& outputs = check.evaluation->models[1].outputs;
  if (std::ranges::any_of(outputs, IsInaccurate)) return Verdict::kInaccurate;
  if (std::ranges::any_of(outputs, IsFarOff)) return Verdict::kLengthsDiffer;
  return check.samples == CheckedOn::kUnseenSamples ? Verdict::kAccurate
                                                    : Verdict::kCloseOnCalibrationSamples;
}

const OutputError* WorstOutput(const Check& check) {
  if (!check.evaluation) return nullptr;
  const OutputError* worst = nullptr;
  for (const OutputError& output : check.evaluation->models[1].outputs) {
    if (output.decides && (worst == nullptr || output.sqnr_db < worst->sqnr_db)) worst = &output;
  }
  return worst;
}

double Speedup(const Evaluation& evaluation) {
  return evaluation.models[0].timing.median_ms / evaluation.models[1].timing.median_ms;
}

int64_t SamplesToCheck(const QuantizeReport& report) {
  constexpr int64_t kMultiplyAdds = 50'000'000'000;
  constexpr int64_t kLeastSamples = 4;
  constexpr int64_t kMostSamples = 256;
  int64_t multiply_adds = 1;
  for (const LayerReport& layer : report.layers) multiply_adds += layer.multiply_adds;
  return std::clamp(kMultiplyAdds / multiply_adds, kLeastSamples, kMostSamples);
}

std::vector<std::string> WarningsOf(const Check& check, const std::string& blame) {
  if (!check.evaluation) return {};
  std::vector<std::string> warnings = check.evaluation->warnings;
  const Verdict verdict = VerdictOf(check);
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
    warnings.push_back(absl::StrCat("the int8 model is inaccurate: ", faults, blame));
  }
  if (Speedup(*check.evaluation) < kLeastUsefulSpeedup) {
    warnings.push_back(
        absl::StrFormat("the int8 model is no faster on this CPU (speed-up %.2fx); `octet bench "
                        "--profile` shows where the time goes",
                        Speedup(*check.evaluation)));
  }
  return warnings;
}

bool HasUnseenSamples(const Data& eval_data, int64_t eval_samples, const Data& calibration_data,
                      int64_t calibration_samples) {
  if (!HasSamples(eval_data)) return false;
  std::error_code error;
  return eval_samples > calibration_samples ||
         !std::filesystem::equivalent(NameOf(eval_data), NameOf(calibration_data), error);
}

}  // namespace octet::internal
