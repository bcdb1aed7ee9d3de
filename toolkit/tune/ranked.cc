#include <algorithm>

#include "toolkit/quantize/quantizer.h"
#include "toolkit/tune/strategies.h"
#include "toolkit/tune/variants.h"

namespace octet::internal {
namespace {

// What a model-wide variant must gain in output SQNR to earn a full evaluation.
constexpr double kLeastFreeGainDb = 0.5;
constexpr double kLeastCostlyGainDb = 1.5;
// Bisection ends when the bounds differ by less than this share of what int8 gains in all.
constexpr double kLeastGainWorthATrial = 0.02;
constexpr int kMostBisections = 3;

// The plan, or its variant with the least noise among the free or the costly ones.
absl::StatusOr<QuantPlan> TryBestVariant(Tuner& tuner, const QuantPlan& plan, bool costly) {
  OCTET_ASSIGN_OR_RETURN(const double noise, tuner.Noise(plan));
  double best_db = ToDecibels(noise) + (costly ? kLeastCostlyGainDb : kLeastFreeGainDb);
  QuantPlan best = plan;
  std::string name;
  for (const Variant& variant : Int8Variants(tuner)) {
    if (variant.costs_speed != costly) continue;
    const QuantPlan candidate = Applied(plan, variant, tuner.LayersThatMayFallBack(plan));
    OCTET_ASSIGN_OR_RETURN(const double candidate_noise, tuner.Noise(candidate));
    if (!(ToDecibels(candidate_noise) > best_db)) continue;
    best_db = ToDecibels(candidate_noise);
    best = candidate;
    name = variant.name;
  }
  if (!name.empty()) OCTET_RETURN_IF_ERROR(tuner.Try(best, name).status());
  return best;
}

// Finds how many of the ranked layers must fall back.
class FallbackSearch {
 public:
  FallbackSearch(Tuner& tuner, const QuantPlan& plan, const std::vector<RankedLayer>& ranked)
      : tuner_(tuner), plan_(plan), fallbacks_(Fallbacks(tuner)) {
    for (const RankedLayer& entry : ranked) {
      layers_.push_back(entry.layer);
      noise_.push_back(noise_.back() + entry.noise_ratio);
      gain_.push_back(gain_.back() + entry.gain);
    }
  }

  absl::Status Run() {
    size_t too_few = 0;
    size_t enough = 0;
    // Each step leaves a third of the noise, and at least one layer stays int8.
    while (enough == 0 && too_few + 1 < layers_.size()) {
      const double removed = noise_.back() - (noise_.back() - noise_[too_few]) / 3;
      const size_t count =
          std::clamp<size_t>(std::ranges::lower_bound(noise_, removed) - noise_.begin(),
                             too_few + 1, layers_.size() - 1);
      OCTET_ASSIGN_OR_RETURN(const bool met, Meets(fallbacks_.front(), count));
      (met ? enough : too_few) = count;
    }
    if (enough == 0) return absl::OkStatus();
    for (int i = 0; i < kMostBisections && enough > too_few + 1 &&
                    gain_[enough] - gain_[too_few + 1] > kLeastGainWorthATrial * gain_.back();
         ++i) {
      const size_t count = (too_few + enough) / 2;
      OCTET_ASSIGN_OR_RETURN(const bool met, Meets(fallbacks_.front(), count));
      (met ? enough : too_few) = count;
    }
    return TryCheaperRemedies(enough);
  }

 private:
  absl::StatusOr<bool> Meets(const Variant& variant, size_t count) {
    const auto layers = std::span(layers_).first(count);
    OCTET_ASSIGN_OR_RETURN(const Trial trial,
                           tuner_.Try(Applied(plan_, variant, layers), Describe(variant, layers)));
    return trial.meets_goal;
  }

  // The same layers in dynamic int8 or bfloat16, if that is about as accurate as float32.
  absl::Status TryCheaperRemedies(size_t count) {
    const auto layers = std::span(layers_).first(count);
    OCTET_ASSIGN_OR_RETURN(const double in_float,
                           tuner_.Noise(Applied(plan_, fallbacks_.front(), layers)));
    std::vector<Variant> remedies = Int8Variants(tuner_);
    std::erase_if(remedies, [](const Variant& variant) { return !variant.costs_speed; });
    remedies.insert(remedies.end(), fallbacks_.begin() + 1, fallbacks_.end());
    for (const Variant& remedy : remedies) {
      OCTET_ASSIGN_OR_RETURN(const double noise, tuner_.Noise(Applied(plan_, remedy, layers)));
      if (ToDecibels(noise) < ToDecibels(in_float) - kLeastFreeGainDb) continue;
      OCTET_ASSIGN_OR_RETURN(const bool met, Meets(remedy, count));
      if (met) break;
    }
    return absl::OkStatus();
  }

  Tuner& tuner_;
  const QuantPlan& plan_;
  const std::vector<Variant> fallbacks_;
  std::vector<const Layer*> layers_;
  // Entry k is the sum over the first k layers.
  std::vector<double> noise_ = {0};
  std::vector<double> gain_ = {0};
};

// Calibration gives up speed for accuracy by its own measure, which the goal may not need.
absl::Status TryWithoutRemedies(Tuner& tuner) {
  OCTET_ASSIGN_OR_RETURN(const QuantPlan fresh,
                         MakePlan(tuner.model(), SettingsOf(tuner.options().quantize)));
  QuantPlan plan = tuner.start();
  plan.layers = fresh.layers;
  return tuner.Try(plan, "without calibration's fallbacks").status();
}

}  // namespace

absl::Status SearchRanked(Tuner& tuner) {
  OCTET_RETURN_IF_ERROR(tuner.Try(tuner.start(), "as calibrated").status());
  if (tuner.is_satisfied()) return TryWithoutRemedies(tuner);
  OCTET_ASSIGN_OR_RETURN(QuantPlan plan, TryBestVariant(tuner, tuner.start(), /*costly=*/false));
  if (tuner.is_satisfied()) return absl::OkStatus();
  const bool met_before = tuner.goal_met();
  OCTET_ASSIGN_OR_RETURN(const QuantPlan slower, TryBestVariant(tuner, plan, /*costly=*/true));
  // If the slower variant suffices, a few fallbacks without it may still be faster.
  if (!tuner.goal_met() || met_before) plan = slower;
  OCTET_ASSIGN_OR_RETURN(const std::vector<RankedLayer> ranked, tuner.RankLayers(plan));
  return FallbackSearch(tuner, plan, ranked).Run();
}

}  // namespace octet::internal
