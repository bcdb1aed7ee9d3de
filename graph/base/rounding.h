// The one definition of rounding: half to even, then saturate.
#ifndef OCTET_GRAPH_BASE_ROUNDING_H_
#define OCTET_GRAPH_BASE_ROUNDING_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace octet::internal {

// Independent of the thread's rounding mode.
template <typename Real>
Real RoundHalfEven(Real value) {
  const Real away = std::round(value);
  return std::abs(away - value) == Real{0.5} ? 2 * std::round(value / 2) : away;
}

// Rounds a value given in steps of the scale, adds the zero point and clamps. NaN gives `low`.
inline int32_t RoundAndSaturate(float steps, int32_t zero_point, int32_t low, int32_t high) {
  const double level = static_cast<double>(RoundHalfEven(steps)) + zero_point;
  return level > low ? static_cast<int32_t>(std::min<double>(level, high)) : low;
}

inline float BFloat16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t FloatToBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return static_cast<uint16_t>((bits >> 16) | 0x40);
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

inline float Float16ToFloat(uint16_t bits) { return std::bit_cast<_Float16>(bits); }

inline uint16_t FloatToFloat16(double value) {
  return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
}

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_ROUNDING_H_
