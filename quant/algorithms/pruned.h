// Tells weights whose zeros are meant, and must stay.
#ifndef OCTET_QUANT_ALGORITHMS_PRUNED_H_
#define OCTET_QUANT_ALGORITHMS_PRUNED_H_

#include <algorithm>
#include <cstddef>
#include <span>

namespace octet::internal {

inline constexpr double kLeastPrunedShare = 0.25;

// Whether that share or more of the weights are zero, but not all.
inline bool IsPruned(std::span<const float> weights) {
  const auto zeros = static_cast<size_t>(std::ranges::count(weights, 0.0F));
  return zeros < weights.size() &&
         static_cast<double>(zeros) >= kLeastPrunedShare * static_cast<double>(weights.size());
}

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_PRUNED_H_
