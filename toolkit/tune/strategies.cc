// Neural Compressor's strategies. Each stops at the first plan that meets the goal.
#include "toolkit/tune/strategies.h"

#include <algorithm>
#include <random>

#include "toolkit/tune/variants.h"

namespace octet::internal {
namespace {

using Layers = std::vector<const Layer*>;

// Returns the most accurate of the model-wide settings.
absl::StatusOr<QuantPlan> TryModelWide(Tuner& tuner) {
  QuantPlan best_plan = tuner.start();
  OCTET_ASSIGN_OR_RETURN(Trial best, tuner.Try(best_plan, "as calibrated"));
  for (const Variant& variant : Int8Variants(tuner)) {
    if (tuner.is_satisfied()) break;
    const QuantPlan plan =
        Applied(tuner.start(), variant, tuner.LayersThatMayFallBack(tuner.start()));
    OCTET_ASSIGN_OR_RETURN(const Trial trial, tuner.Try(plan, variant.name));
    if (tuner.Advantage(trial, best) <= 0) continue;
    best = trial;
    best_plan = plan;
  }
  return best_plan;
}

absl::Status AddFallbacksInTurn(Tuner& tuner, const QuantPlan& plan, const Layers& order) {
  const Variant fallback = Fallbacks(tuner).front();
  for (size_t count = 1; count <= order.size() && !tuner.is_satisfied(); ++count) {
    const auto layers = std::span(order).first(count);
    OCTET_RETURN_IF_ERROR(
        tuner.Try(Applied(plan, fallback, layers), Describe(fallback, layers)).status());
  }
  return absl::OkStatus();
}

absl::Status SearchBasic(Tuner& tuner) {
  OCTET_ASSIGN_OR_RETURN(const QuantPlan plan, TryModelWide(tuner));
  const Variant fallback = Fallbacks(tuner).front();
  Layers layers = tuner.LayersThatMayFallBack(plan);
  std::ranges::reverse(layers);
  std::map<const Layer*, Trial> alone;
  for (const Layer* const& layer : layers) {
    if (tuner.is_satisfied()) return absl::OkStatus();
    OCTET_ASSIGN_OR_RETURN(alone[layer], tuner.Try(Applied(plan, fallback, {&layer, 1}),
                                                   Describe(fallback, {&layer, 1})));
  }
  std::ranges::stable_sort(layers, [&](const Layer* a, const Layer* b) {
    return tuner.Advantage(alone[a], alone[b]) > 0;
  });
  return AddFallbacksInTurn(tuner, plan, layers);
}

absl::Status SearchByTensorError(Tuner& tuner) {
  OCTET_ASSIGN_OR_RETURN(const QuantPlan plan, TryModelWide(tuner));
  if (tuner.is_satisfied()) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const Layers layers, tuner.RankByTensorError(plan));
  return AddFallbacksInTurn(tuner, plan, layers);
}

// Gives each layer one of the variants or none: at random, or counting through all combinations.
absl::Status SearchCombinations(Tuner& tuner, bool at_random) {
  std::vector<Variant> variants = Fallbacks(tuner);
  for (Variant& variant : Int8Variants(tuner)) variants.push_back(std::move(variant));
  const Layers layers = tuner.LayersThatMayFallBack(tuner.start());
  std::vector<size_t> choices(layers.size());  // 0 leaves a layer as it is.
  std::mt19937 random(tuner.options().seed);
  // Combinations can repeat a plan, which costs no trial, so the rounds have a bound of their own.
  for (int64_t round = 0;
       round < int64_t{100} * tuner.options().max_trials && !tuner.is_satisfied(); ++round) {
    QuantPlan plan = tuner.start();
    for (size_t i = 0; i < layers.size(); ++i) {
      if (choices[i] > 0)
        variants[choices[i] - 1].edit(*layers[i], plan.layers.at(layers[i]->name()));
    }
    OCTET_RETURN_IF_ERROR(
        tuner.Try(plan, round == 0 ? "as calibrated" : absl::StrCat("combination ", round))
            .status());
    if (at_random) {
      for (size_t& choice : choices) choice = random() % (variants.size() + 1);
      continue;
    }
    auto digit = choices.rbegin();
    while (digit != choices.rend() && ++*digit > variants.size()) *digit++ = 0;
    if (digit == choices.rend()) break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunStrategy(Tuner& tuner) {
  switch (tuner.options().strategy) {
    case Strategy::kBasic:
      return SearchBasic(tuner);
    case Strategy::kMse:
      return SearchByTensorError(tuner);
    case Strategy::kRandom:
      return SearchCombinations(tuner, /*at_random=*/true);
    case Strategy::kExhaustive:
      return SearchCombinations(tuner, /*at_random=*/false);
    default:
      return SearchRanked(tuner);
  }
}

}  // namespace octet::internal
