// Timing loaded models against each other.
#ifndef OCTET_TOOLKIT_EVALUATE_TIMING_H_
#define OCTET_TOOLKIT_EVALUATE_TIMING_H_

#include <map>
#include <span>
#include <vector>

#include "octet/evaluate.h"
#include "quant/samples/dataset.h"
#include "toolkit/evaluate/loaded_model.h"

namespace octet::internal {

struct TimingRounds {
  int warmup = BenchmarkOptions().warmup_calls;
  int64_t timed = 0;  // If positive, it holds in place of the seconds.
};

// The inputs of one call after another.
using Calls = std::vector<std::vector<Tensor>>;

// The first batch, or if the batches differ in shape the first few dozen, so that what a new shape
// costs is timed too.
absl::StatusOr<Calls> ReadCallsToTime(const Dataset& data);

// Warms up, then calls each model in turn, for about `seconds` in all. Each has as many `calls` of
// its own, and each round takes the next.
absl::StatusOr<std::vector<Timing>> TimeModels(std::span<const LoadedModel> models,
                                               std::span<const Calls> calls, double seconds,
                                               const ProgressCallback& progress = {},
                                               TimingRounds rounds = {});

// Each kernel's median time over about `seconds` of runs.
absl::StatusOr<std::vector<StepTiming>> ProfileModel(const LoadedModel& model,
                                                     std::span<const Tensor> inputs,
                                                     double seconds);

// The median milliseconds of each node's kernels, with the conversions of its inputs.
absl::StatusOr<std::map<std::string, double>> ProfileByNode(const LoadedModel& model,
                                                            std::span<const Tensor> inputs,
                                                            double seconds);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_TIMING_H_
