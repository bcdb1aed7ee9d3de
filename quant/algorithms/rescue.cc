#include "quant/algorithms/rescue.h"

#include <algorithm>

#include "quant/qdq/cost_model.h"

namespace octet::internal {
namespace {

// No layer counts as free: falling back also costs conversions around it.
double Saving(const Layer& layer) {
  return std::max({SavedNanoseconds(layer), 0.1 * FloatNanoseconds(layer), 1.0});
}

}  // namespace

std::vector<const Layer*> LayersToRescue(const QuantPlan& plan, std::vector<Sensitivity> layers,
                                         double noise, double wanted_noise) {
  // What is left below this has not been told apart.
  constexpr double kLeastShareLeft = 0.1;
  double total = 0;
  for (const Sensitivity& entry : layers) total += entry.noise_ratio;
  std::ranges::stable_sort(layers, std::greater(), [](const Sensitivity& entry) {
    return entry.noise_ratio / Saving(*entry.layer);
  });
  const double enough = total * std::max(wanted_noise / std::max(noise, total), kLeastShareLeft);
  double left = total;
  std::vector<const Sensitivity*> chosen;
  for (const Sensitivity& entry : layers) {
    if (left <= enough || chosen.size() + 1 == layers.size()) break;
    if (plan.Of(*entry.layer).pinned) continue;
    chosen.push_back(&entry);
    left -= entry.noise_ratio;
  }
  // A large layer may have made the small ones before it needless.
  std::ranges::stable_sort(chosen, {}, &Sensitivity::noise_ratio);
  std::vector<const Layer*> needed;
  for (const Sensitivity* entry : chosen) {
    if (left + entry->noise_ratio <= enough) {
      left += entry->noise_ratio;
    } else {
      needed.push_back(entry->layer);
    }
  }
  return needed;
}

}  // namespace octet::internal
