// Loading float16 values. Every CPU with AVX2 converts them in one instruction.
#ifndef OCTET_KERNELS_SIMD_HALVES_H_
#define OCTET_KERNELS_SIMD_HALVES_H_

#include "kernels/simd/simd.h"

OCTET_SIMD_BEGIN

// kLanes finite values.
#ifdef OCTET_FOR_EMULATED
OCTET_PRIMITIVE Floats LoadHalves(const uint8_t* from) {
  return FromLanes<Floats>([&](int i) {
    const int bits = from[2 * i] | from[2 * i + 1] << 8;
    const int exponent = (bits >> 10) & 31;
    const auto digits = static_cast<float>((bits & 1023) + (exponent > 0 ? 1024 : 0));
    return std::ldexp(bits >> 15 != 0 ? -digits : digits, std::max(exponent, 1) - 25);
  });
}
#else
OCTET_INLINE Floats LoadHalves(const uint8_t* from) {
  Floats values;
  asm("vcvtph2ps %1, %0"
      : "=v"(values)
      : "m"(*reinterpret_cast<const uint8_t (*)[2 * kLanes]>(from)));
  return values;
}
#endif

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_HALVES_H_
