#include "quant/algorithms/clipping.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace octet::internal {

// Coordinate ascent on the dual problem (Hildreth's method). It costs one pass over the row for
// each weight that is clipped, and those are few.
double ClipWithCompensation(std::span<const float> inverse, float low, float high,
                            std::span<float> weights, std::span<float> pressures) {
  constexpr int kMostPasses = 32;
  constexpr float kLeastMove = 0.03F;
  const size_t size = weights.size();
  const std::vector<float> original(weights.begin(), weights.end());
  std::ranges::fill(pressures, 0);
  bool moved = true;
  for (int pass = 0; pass < kMostPasses && moved; ++pass) {
    moved = false;
    for (size_t i = 0; i < size; ++i) {
      if (pressures[i] == 0 && weights[i] >= low && weights[i] <= high) continue;
      const float* responses = &inverse[i * size];
      const float released = weights[i] + pressures[i] * responses[i];
      const float pressure = (released - std::clamp(released, low, high)) / responses[i];
      const float change = pressure - pressures[i];
      // However small its pressure, a weight that has come back into the range must lose it.
      const bool is_freed = pressure == 0 && change != 0;
      if (!is_freed && !(std::abs(change * responses[i]) > kLeastMove)) continue;
      pressures[i] = pressure;
#pragma omp simd
      for (size_t j = 0; j < size; ++j) weights[j] -= change * responses[j];
      moved = true;
    }
  }
  double cost = 0;
  for (size_t i = 0; i < size; ++i) cost += pressures[i] * (original[i] - weights[i]);
  return cost;
}

}  // namespace octet::internal
