#include "quant/algorithms/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "quant/algorithms/error_feedback.h"
#include "quant/qdq/cost_model.h"

namespace octet::internal {
namespace {

struct LayerRun {
  std::span<const Layer* const> layers;
  double noise_ratio;
};

}  // namespace

QuantPlan WithOnly(const QuantPlan& plan, std::span<const Layer* const> layers) {
  QuantPlan partial = plan;
  partial.other_nodes.clear();
  for (auto& [name, entry] : partial.layers) entry.precision = Precision::kFloat32;
  for (const Layer* layer : layers) partial.layers[layer->name()] = plan.Of(*layer);
  return partial;
}

Trials::Trials(ModelBuilder& builder, const Judge& judge, Workspace workspace,
               double budget_nanoseconds)
    : builder_(builder),
      judge_(judge),
      workspace_(std::move(workspace)),
      budget_(budget_nanoseconds) {}

double Trials::CostOf(const QuantPlan& plan, int64_t samples) const {
  constexpr double kPerLayer = 1e6;
  constexpr double kPerFloatWeight = 5;
  constexpr double kPerInt8Weight = 60;
  constexpr double kPerFittedWeight = 300;
  double cost = 0;
  for (const Layer* layer : model().layers()) {
    const bool int8 = plan.Of(*layer).is_int8();
    const bool fitted =
        plan.algorithms.error_feedback && WorthFittingScales(plan.Of(*layer).weight);
    const double per_weight = !int8 ? kPerFloatWeight : fitted ? kPerFittedWeight : kPerInt8Weight;
    cost += kPerLayer + layer->weights.size() * per_weight +
            std::min(samples, sample_count()) * FloatNanoseconds(*layer) * (int8 ? 0.6 : 1.2);
  }
  return cost;
}

absl::StatusOr<double> Trials::Measure(const QuantPlan& plan, int64_t samples) {
  constexpr int64_t kPercent = 100;
  OCTET_RETURN_IF_ERROR(workspace_.Report(
      "Trying variants", std::llround(kPercent * std::min(spent_ / budget_, 1.0)), kPercent));
  spent_ += CostOf(plan, samples);
  OCTET_ASSIGN_OR_RETURN(Graph graph, builder_.Build(plan));
  OCTET_ASSIGN_OR_RETURN(const Comparison comparison, judge_.Compare(std::move(graph), samples));
  lengths_differed_ = comparison.lengths_differ();
  return comparison.NoiseRatio();
}

absl::StatusOr<std::vector<Sensitivity>> MeasureSensitivity(const QuantPlan& plan,
                                                            const SensitivityOptions& options,
                                                            Trials& trials) {
  std::vector<const Layer*> layers = trials.model().layers();
  std::erase_if(layers, [&](const Layer* layer) { return !plan.Of(*layer).is_int8(); });
  std::vector<LayerRun> runs;
  double allowance = options.nanoseconds;
  const auto measure = [&](std::span<const Layer* const> some) -> absl::Status {
    const QuantPlan partial = WithOnly(plan, some);
    allowance -= trials.CostOf(partial, options.samples);
    OCTET_ASSIGN_OR_RETURN(const double ratio, trials.Measure(partial, options.samples));
    runs.push_back({some, ratio});
    return absl::OkStatus();
  };
  const auto split = [&](std::span<const Layer* const> some) {
    const size_t half = some.size() / 2;
    if (half > 0) OCTET_RETURN_IF_ERROR(measure(some.first(half)));
    return measure(some.subspan(half));
  };
  if (!layers.empty()) OCTET_RETURN_IF_ERROR(split(layers));
  while (!runs.empty()) {
    // Between a run's whole noise, which its worst layer may cause, and an even share.
    const auto promise = [](const LayerRun& run) {
      return run.layers.size() > 1 ? run.noise_ratio / std::sqrt(run.layers.size()) : -1;
    };
    const auto next = std::ranges::max_element(runs, {}, promise);
    double total = 0;
    for (const LayerRun& run : runs) total += run.noise_ratio;
    const LayerRun run = *next;
    if (run.layers.size() == 1 || run.noise_ratio < options.least_share * total ||
        2 * trials.CostOf(WithOnly(plan, run.layers.first(run.layers.size() / 2)),
                          options.samples) >
            allowance ||
        (options.may_go_on && !options.may_go_on()))
      break;
    runs.erase(next);
    OCTET_RETURN_IF_ERROR(split(run.layers));
  }
  std::vector<Sensitivity> result;
  for (const LayerRun& run : runs) {
    for (const Layer* layer : run.layers)
      result.push_back({layer, run.noise_ratio / run.layers.size(), run.layers.size() == 1});
  }
  std::ranges::stable_sort(result, std::greater(), &Sensitivity::noise_ratio);
  return result;
}

}  // namespace octet::internal
