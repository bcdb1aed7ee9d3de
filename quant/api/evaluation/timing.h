// Timing loaded models against each other.
#ifndef OCTET_QUANT_API_EVALUATION_TIMING_H_
#define OCTET_QUANT_API_EVALUATION_TIMING_H_

#include <span>
#include <vector>

#include "octet/evaluate.h"
#include "quant/api/evaluation/loaded_model.h"

namespace octet::internal {

struct TimingRounds {
  int warmup = BenchmarkOptions().warmup_calls;
  int64_t timed = 0;  // If positive, it holds in place of the seconds.
};

// Warms up, then calls each model in turn on its own `inputs`, for about `seconds` in all.
absl::StatusOr<std::vector<Timing>> TimeModels(std::span<const LoadedModel> models,
                                               std::span<const std::vector<Tensor>> inputs,
                                               double seconds,
                                               const ProgressCallback& progress = {},
                                               TimingRounds rounds = {});

// Each kernel's median time over about `seconds` of runs.
absl::StatusOr<std::vector<StepTiming>> ProfileModel(const LoadedModel& model,
                                                     std::span<const Tensor> inputs,
                                                     double seconds);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_EVALUATION_TIMING_H_
