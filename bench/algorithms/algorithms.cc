// algorithms MODEL CALIBRATION_DATA UNSEEN_DATA SAMPLES: the output SQNR of one calibration, as the
// error-reducing algorithms are turned on one after another.
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "quant/algorithms/calibration.h"
#include "toolkit/data/sources/open.h"
#include "toolkit/evaluate/loaded_model.h"

namespace octet::internal {
namespace {

constexpr int64_t kUnseenSamples = 32;

struct Stage {
  std::string name;
  QuantPlan plan;
};

// From the calibrated plan back to plain ranges, each without one more algorithm.
std::vector<Stage> Stages(const QuantPlan& calibrated, const QuantPlan& before_trials) {
  std::vector<Stage> stages = {{"trials", calibrated}, {"error feedback", before_trials}};
  const auto next = [&](std::string name) -> QuantPlan& {
    stages.push_back({std::move(name), stages.back().plan});
    return stages.back().plan;
  };
  QuantPlan& nearest = next("channel balancing");
  nearest.algorithms.error_feedback = false;
  for (auto& [name, layer] : nearest.layers) layer.weight.method = RangeMethod::kMinMax;
  next("bias correction").algorithms.balance_channels = false;
  next("depthwise ranges").algorithms.correct_bias = false;
  for (auto& [name, layer] : next("auto ranges").layers)
    layer.activation.granularity = Granularity::kPerTensor;
  for (auto& [name, layer] : next("min/max ranges").layers)
    layer.activation.method = RangeMethod::kMinMax;
  return stages;
}

absl::Status Measure(const std::string& model, const Data& seen, const Data& unseen) {
  OCTET_ASSIGN_OR_RETURN(const Graph graph, LoadGraph(model));
  OCTET_ASSIGN_OR_RETURN(const OpenedData fitting, OpenData(seen, graph.inputs));
  OCTET_ASSIGN_OR_RETURN(const OpenedData judging, OpenData(unseen, graph.inputs));
  OCTET_ASSIGN_OR_RETURN(Calibration calibration, Calibrate(graph, fitting.dataset.get(), {}));
  calibration.judge.reset();
  OCTET_RETURN_IF_ERROR(calibration.EnsureJudge(*judging.dataset, kUnseenSamples, {}));
  OCTET_ASSIGN_OR_RETURN(const QuantPlan before_trials, MakePlan(*calibration.model, {}));
  ModelBuilder builder(*calibration.model, calibration.moments, 0);
  const std::vector<Stage> stages = Stages(calibration.plan, before_trials);
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    OCTET_ASSIGN_OR_RETURN(Graph quantized, builder.Build(stage->plan));
    OCTET_ASSIGN_OR_RETURN(const double noise, calibration.judge->NoiseRatio(std::move(quantized)));
    absl::PrintF("%-18s %5.1f dB\n", stage->name, ToDecibels(noise));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace octet::internal

int main(int argc, char** argv) {
  int64_t samples = 0;
  if (argc != 5 || !absl::SimpleAtoi(argv[4], &samples)) {
    std::fputs("usage: algorithms MODEL CALIBRATION_DATA UNSEEN_DATA SAMPLES\n", stderr);
    return 2;
  }
  const absl::Status status =
      octet::internal::Measure(argv[1], {.path = argv[2], .samples = samples},
                               {.path = argv[3], .samples = octet::internal::kUnseenSamples});
  if (!status.ok()) absl::FPrintF(stderr, "error: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
