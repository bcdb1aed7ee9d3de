#include "toolkit/evaluate/timing.h"

#include <algorithm>
#include <chrono>

#include "quant/samples/progress.h"

namespace octet::internal {
namespace {

constexpr size_t kMinRounds = 3;
constexpr size_t kMaxRounds = 2'000'000;
constexpr size_t kMaxProfiledRuns = 200;

// Several times the plans that a model keeps.
constexpr int64_t kMaxCalls = 64;
constexpr size_t kMaxCallBytes = 256 << 20;
// Data whose first so many batches have one shape is taken to have no other.
constexpr int64_t kCallsOfOneShape = 16;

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

absl::StatusOr<Calls> ReadCallsToTime(const Dataset& data) {
  OCTET_ASSIGN_OR_RETURN(const Batch first, data.Read(0));
  Calls calls = {first.inputs};
  bool differ = false;
  size_t bytes = 0;
  for (int64_t index = 1;
       index < std::min(data.batch_count(), differ ? kMaxCalls : kCallsOfOneShape) &&
       bytes < kMaxCallBytes;
       ++index) {
    OCTET_ASSIGN_OR_RETURN(Batch batch, data.Read(index));
    // What is left over at the end says nothing about the traffic.
    if (!differ && index + 1 == data.batch_count() && batch.samples < first.samples) break;
    differ |= !std::ranges::equal(batch.inputs, first.inputs, {}, &Tensor::shape, &Tensor::shape);
    for (const Tensor& input : batch.inputs) bytes += input.bytes();
    calls.push_back(std::move(batch.inputs));
  }
  if (!differ) calls.resize(1);
  return calls;
}

absl::StatusOr<std::vector<Timing>> TimeModels(std::span<const LoadedModel> models,
                                               std::span<const Calls> calls, double seconds,
                                               const ProgressCallback& progress,
                                               TimingRounds rounds) {
  std::vector<std::vector<double>> milliseconds(models.size());
  size_t rounds_run = 0;
  const auto run_round = [&]() -> absl::Status {
    const size_t call = rounds_run++ % calls[0].size();
    for (size_t i = 0; i < models.size(); ++i) {
      const double start = Now();
      OCTET_RETURN_IF_ERROR(models[i].Run(calls[i][call]).status());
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

absl::StatusOr<std::map<std::string, double>> ProfileByNode(const LoadedModel& model,
                                                            std::span<const Tensor> inputs,
                                                            double seconds) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<StepTiming> steps, ProfileModel(model, inputs, seconds));
  std::map<std::string, double> milliseconds;
  for (const StepTiming& step : steps) milliseconds[step.node] += step.median_ms;
  return milliseconds;
}

}  // namespace octet::internal
