#include "toolkit/tune/tuner.h"

#include <algorithm>
#include <cmath>

#include "quant/calibration/statistics_file.h"

namespace octet::internal {
namespace {

constexpr int64_t kRankingSamples = 4;
// Layers are told apart until none that are measured together cause this share of the noise.
constexpr double kLeastRankedShare = 0.04;
// Closer speeds or sizes than this count as equal.
constexpr double kResolution = 0.03;

int64_t WeightBytes(const Graph& graph) {
  int64_t bytes = 0;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const auto& [name, constant] : each.constants)
      bytes += static_cast<int64_t>(constant.bytes());
  });
  return bytes;
}

std::string Describe(const TensorPlan& plan) {
  return absl::StrCat(plan.scheme, plan.granularity, plan.method, plan.bits);
}

}  // namespace

Tuner::Tuner(Calibration& calibration, const Judge& judge, const TuneOptions& options, Bench& bench,
             Keeper& keeper, Journal& journal, TuneReport& report)
    : calibration_(calibration),
      start_(calibration.plan),
      options_(options),
      higher_is_better_(bench.scorer().higher_is_better()),
      bench_(bench),
      keeper_(keeper),
      journal_(journal),
      report_(report),
      builder_(*calibration.model, calibration.moments, options.quantize.threads),
      estimates_(builder_, judge, {options.quantize.threads, options.quantize.progress}),
      calibration_hash_(HashBytes(SerializeStatistics(calibration.model->statistics()),
                                  calibration.moments.size())) {}

uint64_t Tuner::KeyOf(std::string_view measurement, const QuantPlan& plan) const {
  std::string text = absl::StrCat(measurement, options_.quantize.effort, plan.target, plan.types,
                                  plan.format, plan.percentile, " ", plan.clipping_weight, " ",
                                  plan.algorithms.balance_channels, plan.algorithms.correct_bias,
                                  plan.algorithms.error_feedback);
  for (const auto& [name, layer] : plan.layers)
    absl::StrAppend(&text, name, layer.precision, Describe(layer.weight),
                    Describe(layer.activation), layer.safe_group);
  for (const auto& [name, precision] : plan.other_nodes) absl::StrAppend(&text, name, precision);
  return HashBytes(text, calibration_hash_);
}

double Tuner::Advantage(const Trial& a, const Trial& b) const {
  if (std::isnan(a.score) || std::isnan(b.score)) return std::isnan(a.score) ? -1 : 1;
  return higher_is_better_ ? a.score - b.score : b.score - a.score;
}

bool Tuner::IsBetter(const Trial& trial, const Trial& best) const {
  if (trial.meets_goal != best.meets_goal) return trial.meets_goal;
  if (trial.meets_goal && options_.objective != Objective::kAccuracy) {
    const double gain = options_.objective == Objective::kSize
                            ? static_cast<double>(best.bytes) / trial.bytes
                            : trial.speedup / best.speedup;
    // A model with only some of another's fallbacks is the leaner one, whatever the timer's noise.
    const auto is_leaner = [](const Trial& a, const Trial& b) {
      return a.int8_mac_share > b.int8_mac_share && std::ranges::includes(b.fallbacks, a.fallbacks);
    };
    if (is_leaner(trial, best) || is_leaner(best, trial)) return is_leaner(trial, best);
    if (std::abs(gain - 1) > kResolution) return gain > 1;
  }
  return Advantage(trial, best) > 0;
}

absl::StatusOr<Trial> Tuner::Try(const QuantPlan& plan, const std::string& description) {
  const uint64_t key = KeyOf("trial", plan);
  if (const auto found = tried_.find(key); found != tried_.end()) return found->second;
  Trial trial{.description = description, .score = NAN, .int8_mac_share = Int8Share(model(), plan)};
  const auto is_int8 = [](const auto& entry) { return entry.second.is_int8(); };
  if (!tried_.empty() && std::ranges::none_of(plan.layers, is_int8)) return trial;
  if (std::ssize(report_.trials) >= options_.max_trials)
    return absl::OutOfRangeError("no trials are left");

  OCTET_ASSIGN_OR_RETURN(const Journal::Values values,
                         journal_.Recall(key, 3, [&]() -> absl::StatusOr<Journal::Values> {
                           OCTET_RETURN_IF_ERROR(keeper_.CheckTime());
                           OCTET_ASSIGN_OR_RETURN(const Graph graph, builder_.Build(plan));
                           OCTET_ASSIGN_OR_RETURN(const double speedup, bench_.Speedup(graph));
                           OCTET_ASSIGN_OR_RETURN(const double score, bench_.Score(graph));
                           return Journal::Values{score, speedup,
                                                  static_cast<double>(WeightBytes(graph))};
                         }));
  trial.score = values[0];
  trial.speedup = values[1];
  trial.bytes = std::llround(values[2]);
  // A score exactly at the goal must not miss it by rounding.
  trial.meets_goal = Advantage(trial, {.score = report_.goal}) >= -1e-12 * std::abs(report_.goal);
  for (const auto& [name, layer] : plan.layers) {
    if (start_.layers.at(name).is_int8() && !layer.is_int8()) trial.fallbacks.push_back(name);
  }
  report_.trials.push_back(tried_[key] = trial);
  if (report_.best < 0 || IsBetter(trial, report_.trials[report_.best])) {
    report_.best = static_cast<int>(report_.trials.size()) - 1;
    report_.goal_met = trial.meets_goal;
    OCTET_RETURN_IF_ERROR(keeper_.Keep(plan));
  }
  return trial;
}

absl::StatusOr<double> Tuner::Noise(const QuantPlan& plan) {
  OCTET_ASSIGN_OR_RETURN(
      const Journal::Values values,
      journal_.Recall(KeyOf("noise", plan), 1, [&]() -> absl::StatusOr<Journal::Values> {
        OCTET_ASSIGN_OR_RETURN(const double noise,
                               estimates_.Measure(plan, estimates_.sample_count()));
        return Journal::Values{noise};
      }));
  return values[0];
}

std::vector<const Layer*> Tuner::LayersThatMayFallBack(const QuantPlan& plan) const {
  std::vector<const Layer*> layers = model().layers();
  std::erase_if(layers, [&](const Layer* layer) {
    return !plan.Of(*layer).is_int8() || plan.Of(*layer).pinned;
  });
  return layers;
}

// For each layer: its noise, whether that is its own, and the milliseconds that int8 saves.
absl::StatusOr<Journal::Values> Tuner::MeasureLayers(const QuantPlan& plan,
                                                     const std::vector<const Layer*>& layers) {
  OCTET_ASSIGN_OR_RETURN(
      const auto sensitivities,
      MeasureSensitivity(plan, {.samples = kRankingSamples, .least_share = kLeastRankedShare},
                         estimates_));
  OCTET_ASSIGN_OR_RETURN(const Graph graph, builder_.Build(plan));
  OCTET_ASSIGN_OR_RETURN(auto in_float, bench_.MillisecondsByNode(model().graph()));
  OCTET_ASSIGN_OR_RETURN(auto in_int8, bench_.MillisecondsByNode(graph));
  Journal::Values values;
  for (const Layer* layer : layers) {
    const Sensitivity& entry = *std::ranges::find(sensitivities, layer, &Sensitivity::layer);
    // No layer counts as free: falling back also costs conversions around it.
    const double saved = std::max(
        {in_float[layer->name()] - in_int8[layer->name()], 0.1 * in_float[layer->name()], 1e-3});
    values.insert(values.end(), {entry.noise_ratio, entry.is_measured ? 1.0 : 0.0, saved});
  }
  return values;
}

absl::StatusOr<std::vector<RankedLayer>> Tuner::RankLayers(const QuantPlan& plan) {
  const std::vector<const Layer*> layers = LayersThatMayFallBack(plan);
  OCTET_ASSIGN_OR_RETURN(const Journal::Values values,
                         journal_.Recall(KeyOf("layers", plan), 3 * layers.size(),
                                         [&] { return MeasureLayers(plan, layers); }));
  std::vector<RankedLayer> ranked;
  for (size_t i = 0; i < layers.size(); ++i) {
    const double noise = std::isnan(values[3 * i]) ? 0 : std::min(values[3 * i], 1e30);
    if (values[3 * i + 1] != 0) calibration_.layer_sqnr_db[layers[i]->name()] = ToDecibels(noise);
    const double gain = options_.objective == Objective::kSize
                            ? static_cast<double>(layers[i]->weights.size())
                            : values[3 * i + 2];
    ranked.push_back({layers[i], noise, gain > 0 ? gain : 1});
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const RankedLayer& entry) { return entry.noise_ratio / entry.gain; });
  return ranked;
}

absl::StatusOr<std::vector<const Layer*>> Tuner::RankByTensorError(const QuantPlan& plan) {
  OCTET_ASSIGN_OR_RETURN(const QuantizedModel built, builder_.BuildWithReport(plan));
  std::map<std::string, double> sqnr_db;
  for (const LayerReport& layer : built.report.layers)
    sqnr_db[layer.name] =
        std::min(layer.input_sqnr_db.value_or(INFINITY), layer.weight_sqnr_db.value_or(INFINITY));
  std::vector<const Layer*> layers = LayersThatMayFallBack(plan);
  std::ranges::stable_sort(layers, {}, [&](const Layer* layer) { return sqnr_db[layer->name()]; });
  return layers;
}

}  // namespace octet::internal
