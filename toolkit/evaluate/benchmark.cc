#include <cmath>

#include "graph/base/cpu.h"
#include "toolkit/data/sources/open.h"
#include "toolkit/evaluate/evaluate.h"
#include "toolkit/evaluate/random_inputs.h"
#include "toolkit/evaluate/timing.h"

namespace octet::internal {
namespace {

constexpr double kProfileShareOfTime = 0.3;

absl::StatusOr<Calls> CallsFor(const LoadedModel& model, std::span<const LoadedModel> all,
                               const BenchmarkOptions& options) {
  if (!HasSamples(options.data)) {
    OCTET_ASSIGN_OR_RETURN(
        const std::vector<Tensor> inputs,
        WithContext(RandomInputs(model.graph(), options.shapes, options.data.batch), model.path));
    return Calls{inputs};
  }
  OCTET_REQUIRE(options.shapes.empty(),
                "the data has its own shapes; give --shape or --data, not both");
  OCTET_ASSIGN_OR_RETURN(const OpenedData data,
                         OpenData(options.data, model.graph().inputs, JoinMetadata(all)));
  return ReadCallsToTime(*data.dataset);
}

// With -1 for an extent that differs between the calls.
Shape CommonShape(const Calls& calls, size_t input) {
  Shape common = calls[0][input].shape();
  for (const std::vector<Tensor>& call : calls) {
    const Shape& shape = call[input].shape();
    for (size_t axis = 0; axis < common.size(); ++axis) {
      if (shape.size() != common.size() || shape[axis] != common[axis]) common[axis] = -1;
    }
  }
  return common;
}

}  // namespace

absl::StatusOr<BenchmarkReport> BenchmarkFiles(const std::vector<std::string>& paths,
                                               const BenchmarkOptions& options) {
  OCTET_REQUIRE(options.seconds >= 0 && std::isfinite(options.seconds),
                "the time must be 0 seconds or more");
  OCTET_ASSIGN_OR_RETURN(const std::vector<LoadedModel> models,
                         LoadModels(paths, options.threads, options.backend));
  std::vector<Calls> calls;
  for (const LoadedModel& model : models) {
    OCTET_ASSIGN_OR_RETURN(calls.emplace_back(), CallsFor(model, models, options));
    absl::Status trial = model.Run(calls.back()[0]).status();
    if (trial.ok()) continue;
    if (HasSamples(options.data)) return trial;
    return absl::Status(
        trial.code(), absl::StrCat(trial.message(), " (on random inputs: try --shape or --data)"));
  }
  BenchmarkReport report{.threads = models[0].session->threads(), .cpu = CpuName()};
  for (size_t i = 0; i < calls[0][0].size(); ++i) {
    report.shapes.push_back({models[0].graph().inputs[i].name, CommonShape(calls[0], i)});
  }
  OCTET_ASSIGN_OR_RETURN(report.models, TimeModels(models, calls, options.seconds, options.progress,
                                                   {options.warmup_calls, options.calls}));
  const double profile_seconds =
      options.seconds * kProfileShareOfTime / static_cast<double>(models.size());
  for (size_t i = 0; options.profile && i < models.size(); ++i) {
    OCTET_ASSIGN_OR_RETURN(report.models[i].steps,
                           ProfileModel(models[i], calls[i][0], profile_seconds));
  }
  return report;
}

}  // namespace octet::internal
