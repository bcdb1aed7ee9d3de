// The distribution of one channel's values.
#ifndef OCTET_QUANT_CALIBRATION_HISTOGRAM_H_
#define OCTET_QUANT_CALIBRATION_HISTOGRAM_H_

#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "absl/functional/function_ref.h"

namespace octet::internal {

// `mass` values, taken to be spread evenly over [low, high].
struct Span {
  double low;
  double high;
  double mass;
};

// Bins follow the bits of a float, downwards from the octave of the largest magnitude seen: 8 to an
// octave for 10 octaves, then whole octaves. When a larger value arrives, bins merge exactly, so
// the counts do not depend on the order of the values.
struct Histogram {
  static constexpr int kBinsPerSign = 124;

  float min = std::numeric_limits<float>::infinity();
  float max = -std::numeric_limits<float>::infinity();
  // Positive values from the largest down, then negative ones likewise. The last bin of each sign
  // stands for zero.
  std::array<int64_t, 2 * kBinsPerSign> counts{};

  bool empty() const { return min > max; }
  int64_t total() const;

  // Makes room for finite values in [low, high].
  void Widen(float low, float high);
  void Merge(const Histogram& other);

  // Visits the bins that are not empty, cut to [min, max], in ascending order.
  void ForEachSpan(absl::FunctionRef<void(const Span&)> visit) const;
};

// Counts `values`, a row-major [outer, channels.size(), inner] array. Returns how many were NaN or
// infinite; those are left out.
int64_t AddToHistograms(std::span<const float> values, int64_t inner,
                        std::span<Histogram> channels);

}  // namespace octet::internal

#endif  // OCTET_QUANT_CALIBRATION_HISTOGRAM_H_
