#include "quant/api/evaluation/timing.h"

#include <algorithm>
#include <chrono>

#include "quant/data/progress.h"

namespace octet::internal {
namespace {

constexpr size_t kMinRounds = 3;
constexpr size_t kMaxRounds = 2'000'000;
constexpr size_t kMaxProfiledRuns = 200;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double Quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

Timing Summarize(const std::vector<double>& milliseconds, const std::vector<double>& baseline) {
  std::vector<double> ratios(milliseconds.size());
  std::ranges::transform(baseline, milliseconds, ratios.begin(), std::divides());
  return {.calls = std::ssize(milliseconds),
          .median_ms = Quantile(milliseconds, 0.5),
          .min_ms = Quantile(milliseconds, 0),
          .p99_ms = Quantile(milliseconds, 0.99),
          .speedup = Quantile(ratios, 0.5),
          .speedup_low = Quantile(ratios, 0.25),
          .speedup_high = Quantile(ratios, 0.75)};
}

}  // namespace

absl::StatusOr<std::vector<Timing>> TimeModels(std::span<const LoadedModel> models,
                                               std::span<const std::vector<Tensor>> inputs,
                                               double seconds, const ProgressCallback& progress,
                                               TimingRounds rounds) {
  std::vector<std::vector<double>> milliseconds(models.size());
  const auto run_round = [&]() -> absl::Status {
    for (size_t i = 0; i < models.size(); ++i) {
      const double start = Now();
      OCTET_RETURN_IF_ERROR(models[i].Run(inputs[i]).status());
      milliseconds[i].push_back((Now() - start) * 1e3);
    }
    return absl::OkStatus();
  };
  for (int round = 0; round < rounds.warmup; ++round) {
    OCTET_RETURN_IF_ERROR(ReportProgress(progress, "timing", 0, 100));
    OCTET_RETURN_IF_ERROR(run_round());
  }
  milliseconds.assign(models.size(), {});
  const double start = Now();
  for (size_t round = 0; round < kMaxRounds; ++round) {
    const double done = rounds.timed > 0
                            ? static_cast<double>(round) / static_cast<double>(rounds.timed)
                            : (Now() - start) / seconds;
    if (!(done < 1) && (rounds.timed > 0 || round >= kMinRounds)) break;
    OCTET_RETURN_IF_ERROR(
        ReportProgress(progress, "timing", done < 1 ? std::lround(99 * done) : 99, 100));
    OCTET_RETURN_IF_ERROR(run_round());
  }
  OCTET_RETURN_IF_ERROR(ReportProgress(progress, "timing", 100, 100));
  std::vector<Timing> timings(models.size());
  for (size_t i = 0; i < models.size(); ++i)
    timings[i] = Summarize(milliseconds[i], milliseconds[0]);
  return timings;
}

absl::StatusOr<std::vector<StepTiming>> ProfileModel(const LoadedModel& model,
                                                     std::span<const Tensor> inputs,
                                                     double seconds) {
  std::vector<StepProfile> steps;
  std::vector<std::vector<double>> milliseconds;
  const double start = Now();
  for (size_t run = 0; run < kMinRounds || (run < kMaxProfiledRuns && Now() - start < seconds);
       ++run) {
    steps.clear();
    OCTET_RETURN_IF_ERROR(model.Run(inputs, {.profile = &steps}).status());
    // A branch on random numbers may change the steps from run to run.
    milliseconds.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) milliseconds[i].push_back(steps[i].seconds * 1e3);
  }
  std::vector<StepTiming> timings(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    timings[i] = {steps[i].node,          steps[i].op,
                  steps[i].kernel,        steps[i].int8,
                  steps[i].multiply_adds, Quantile(milliseconds[i], 0.5)};
  }
  return timings;
}

}  // namespace octet::internal
