// The target's vectors. Arithmetic, comparisons and shifts are the compiler's own operators.
#ifndef OCTET_KERNELS_SIMD_TYPES_H_
#define OCTET_KERNELS_SIMD_TYPES_H_

#include <cstdint>
#include <type_traits>

#include "kernels/simd/region.h"

OCTET_SIMD_BEGIN

inline constexpr int kLanes = OCTET_LANES;
inline constexpr int kVectorBytes = 4 * kLanes;
inline constexpr int kRegisters = 2 * kLanes;
// Whether one instruction multiplies four bytes, or two words, and adds them to a 32-bit sum.
inline constexpr bool kHasDot = OCTET_HAS_DOT;

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Ints = int32_t __attribute__((vector_size(kVectorBytes)));
using WrappingInts = uint32_t __attribute__((vector_size(kVectorBytes)));
using Words = int16_t __attribute__((vector_size(kVectorBytes)));
using Bytes = uint8_t __attribute__((vector_size(kVectorBytes)));

// Stands for kLanes where a count of lanes is expected, and selects the faster overload.
using AllLanes = std::integral_constant<int, kLanes>;

// The same bits as another type.
template <typename To, typename From>
[[gnu::always_inline]] inline To As(From vector) {
  return reinterpret_cast<To>(vector);
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_TYPES_H_
