#include "quant/algorithms/calibration.h"

#include <algorithm>
#include <utility>

#include "quant/algorithms/search.h"
#include "quant/calibration/collector.h"
#include "quant/qdq/cost_model.h"

namespace octet::internal {
namespace {

struct EffortLimits {
  int64_t held_out_samples;
  int64_t fitting_samples;
  MomentOptions moments;
  double trial_passes;  // The trials' budget, in float passes over the data;
  double least_trial_seconds;
  double most_trial_seconds;
};

constexpr EffortLimits kDefaultLimits{16, 48, {4096, 640}, 4, 0.5, 60};
constexpr EffortLimits kBestLimits{48, 512, {32768, 2304}, 100, 20, 600};

absl::Status RunTrials(const QuantSettings& settings, const EffortLimits& limits, int64_t samples,
                       const Workspace& workspace, decltype(ImprovePlan) search,
                       Calibration& calibration) {
  double pass = 0;
  for (const Layer* layer : calibration.model->layers()) pass += samples * FloatNanoseconds(*layer);
  const double budget = std::clamp(limits.trial_passes * pass, limits.least_trial_seconds * 1e9,
                                   limits.most_trial_seconds * 1e9);
  ModelBuilder builder(*calibration.model, calibration.moments, workspace.threads);
  Trials trials(builder, *calibration.judge, workspace, budget);
  OCTET_ASSIGN_OR_RETURN(const SearchResult result, search(settings, trials, calibration.plan));
  calibration.trial_sqnr_db = ToDecibels(result.noise_ratio);
  for (const Sensitivity& entry : result.layers) {
    if (entry.is_measured)
      calibration.layer_sqnr_db[entry.layer->name()] = ToDecibels(entry.noise_ratio);
  }
  return absl::OkStatus();
}

// Samples differ by several dB, so a few held-out ones cannot tell whether int8 ruins the model.
// Fitted ones make up the number: they can only flatter it.
absl::Status RescueIfRuined(const QuantSettings& settings, const EffortLimits& limits,
                            const Samples& all, const Workspace& workspace,
                            Calibration& calibration) {
  constexpr int64_t kLeastSamples = 8;
  constexpr double kDoubtDb = 6;
  // Whoever asks for fewer bits has chosen size over accuracy.
  if (settings.effort == Effort::kFast || settings.weight_bits < 8 || settings.activation_bits < 8)
    return absl::OkStatus();
  const int64_t samples = std::min(kLeastSamples, all.size());
  const bool has_enough = calibration.judge && calibration.judge->sample_count() >= samples;
  if (calibration.judge &&
      calibration.trial_sqnr_db >= kLeastGoodSqnr + (has_enough ? 0 : kDoubtDb))
    return absl::OkStatus();
  if (has_enough)
    return RunTrials(settings, limits, all.size(), workspace, RescuePlan, calibration);
  std::optional<Judge> held_out = std::move(calibration.judge);
  const double held_out_db = calibration.trial_sqnr_db;
  const QuantPlan before = calibration.plan;
  OCTET_ASSIGN_OR_RETURN(calibration.judge,
                         Judge::Create(calibration.model->graph(),
                                       all.Subset(all.size() - samples, samples), workspace));
  OCTET_RETURN_IF_ERROR(
      RunTrials(settings, limits, all.size(), workspace, RescuePlan, calibration));
  if (calibration.plan.layers == before.layers) {
    calibration.judge = std::move(held_out);
    calibration.trial_sqnr_db = held_out_db;
  }
  return absl::OkStatus();
}

// Plans the model anew, now that it has all statistics, and carries over what the trials changed.
absl::Status Replan(const QuantSettings& settings, const QuantPlan& before_trials,
                    Calibration& calibration) {
  OCTET_ASSIGN_OR_RETURN(QuantPlan fresh, MakePlan(*calibration.model, settings));
  for (auto& [name, entry] : calibration.plan.layers) {
    if (entry == before_trials.layers.at(name)) entry = std::move(fresh.layers[name]);
  }
  return absl::OkStatus();
}

// What the trials ended with, before the held-out samples joined the ranges.
struct Judged {
  std::map<std::string, TensorStatistics> tensors;
  QuantPlan plan;
};

// Where much of the input is one value, such as padding, the error hangs on how that value rounds,
// and the smallest change of a range can undo all that the trials won.
absl::Status ReturnToJudgedIfWorse(Judged judged, int threads, Calibration& calibration) {
  constexpr double kMostLossDb = 1;
  OCTET_ASSIGN_OR_RETURN(
      Graph graph,
      ModelBuilder(*calibration.model, calibration.moments, threads).Build(calibration.plan));
  OCTET_ASSIGN_OR_RETURN(const double noise, calibration.judge->NoiseRatio(std::move(graph)));
  if (ToDecibels(noise) >= calibration.trial_sqnr_db - kMostLossDb) return absl::OkStatus();
  calibration.unused_statistics = calibration.model->statistics();
  Statistics statistics = calibration.model->statistics();
  for (auto& [name, tensor] : judged.tensors)
    statistics.tensors[name].channels = std::move(tensor.channels);
  calibration.model =
      std::make_unique<FloatModel>(calibration.model->graph(), std::move(statistics));
  calibration.plan = std::move(judged.plan);
  return absl::OkStatus();
}

absl::StatusOr<Calibration> CalibrateWithData(const Graph& graph, const Dataset& data,
                                              const QuantSettings& settings,
                                              const Workspace& workspace,
                                              std::optional<Statistics> earlier) {
  const EffortLimits& limits = settings.effort == Effort::kBest ? kBestLimits : kDefaultLimits;
  OCTET_ASSIGN_OR_RETURN(const Samples all, Samples::List(data, graph.inputs, workspace));
  OCTET_ASSIGN_OR_RETURN(Statistics own, ProbeShapes(graph, all, workspace));
  const FloatModel probed(graph, own);
  OCTET_RETURN_IF_ERROR(MakePlan(probed, settings).status());  // A wrong name should fail early.
  const std::vector<ObservedValue> observations = ValuesToObserve(probed);

  const int64_t held_out =
      settings.effort == Effort::kFast ? 0 : std::min(all.size() / 5, limits.held_out_samples);
  const Samples fitting = all.Subset(0, all.size() - held_out);
  OCTET_RETURN_IF_ERROR(CollectStatistics(graph, observations, fitting, workspace, own));
  if (earlier) OCTET_RETURN_IF_ERROR(own.Merge(std::exchange(*earlier, {})));
  auto model = std::make_unique<FloatModel>(graph, std::move(own));
  Calibration calibration;
  OCTET_ASSIGN_OR_RETURN(calibration.plan, MakePlan(*model, settings));
  if (calibration.plan.algorithms.error_feedback) {
    OCTET_ASSIGN_OR_RETURN(calibration.moments,
                           CollectMoments(*model, fitting.Subset(0, limits.fitting_samples),
                                          limits.moments, workspace));
  }
  calibration.model = std::move(model);
  if (held_out == 0) {
    OCTET_RETURN_IF_ERROR(RescueIfRuined(settings, limits, all, workspace, calibration));
    return calibration;
  }

  const Samples rest = all.Subset(fitting.size(), held_out);
  OCTET_ASSIGN_OR_RETURN(calibration.judge, Judge::Create(graph, rest, workspace));
  const QuantPlan before_trials = calibration.plan;
  OCTET_RETURN_IF_ERROR(
      RunTrials(settings, limits, all.size(), workspace, ImprovePlan, calibration));
  OCTET_RETURN_IF_ERROR(RescueIfRuined(settings, limits, all, workspace, calibration));
  Judged judged{calibration.model->statistics().tensors, calibration.plan};
  // Once the choices are made, the ranges may know all samples.
  Statistics statistics = calibration.model->statistics();
  calibration.model.reset();
  OCTET_RETURN_IF_ERROR(CollectStatistics(graph, observations, rest, workspace, statistics));
  calibration.model = std::make_unique<FloatModel>(graph, std::move(statistics));
  OCTET_RETURN_IF_ERROR(Replan(settings, before_trials, calibration));
  OCTET_RETURN_IF_ERROR(ReturnToJudgedIfWorse(std::move(judged), workspace.threads, calibration));
  return calibration;
}

}  // namespace

absl::Status RefuseIfQuantized(const Graph& graph) {
  const Node* found = nullptr;
  ForEachGraph(graph, [&found](const Graph& each) {
    for (const Node& node : each.nodes) {
      const std::string& type = node.op.type;
      if (found == nullptr &&
          (type.ends_with("uantizeLinear") || type.starts_with("QLinear") ||
           type.ends_with("Integer") || type == "DynamicLinear" || type.starts_with("Blocked")))
        found = &node;
    }
  });
  OCTET_REQUIRE(found == nullptr, "the model is already quantized: it has ", Describe(*found),
                "; run it as it is, or start from the float model");
  return absl::OkStatus();
}

absl::Status Calibration::EnsureJudge(const Dataset& data, int64_t samples,
                                      const Workspace& workspace) {
  if (judge) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const Samples all, Samples::List(data, model->graph().inputs, workspace));
  OCTET_ASSIGN_OR_RETURN(judge, Judge::Create(model->graph(), all.Subset(0, samples), workspace));
  return absl::OkStatus();
}

absl::StatusOr<Calibration> Calibrate(const Graph& graph, const Dataset* data,
                                      const QuantSettings& settings, const Workspace& workspace,
                                      std::optional<Statistics> earlier) {
  OCTET_RETURN_IF_ERROR(CheckSettings(settings));
  OCTET_RETURN_IF_ERROR(RefuseIfQuantized(graph));
  if (data != nullptr)
    return CalibrateWithData(graph, *data, settings, workspace, std::move(earlier));
  OCTET_REQUIRE(earlier || settings.approach != Approach::kStatic,
                "static quantization needs calibration data; give --data or --stats, or use "
                "--approach dynamic");
  Calibration calibration{
      .model = std::make_unique<FloatModel>(graph, std::move(earlier).value_or(Statistics()))};
  OCTET_ASSIGN_OR_RETURN(calibration.plan, MakePlan(*calibration.model, settings));
  return calibration;
}

}  // namespace octet::internal
