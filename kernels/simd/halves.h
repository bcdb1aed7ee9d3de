// Loading and storing float16 values. Every CPU with AVX2 converts them in one instruction.
#ifndef OCTET_KERNELS_SIMD_HALVES_H_
#define OCTET_KERNELS_SIMD_HALVES_H_

#include <cstring>

#include "graph/base/rounding.h"
#include "kernels/simd/simd.h"

OCTET_SIMD_BEGIN

// Both move kLanes values. A store rounds to nearest even.
#ifdef OCTET_FOR_EMULATED
OCTET_PRIMITIVE Floats LoadHalves(const uint8_t* from) {
  return FromLanes<Floats>(
      [&](int i) { return Float16ToFloat(from[2 * i] | from[2 * i + 1] << 8); });
}

OCTET_PRIMITIVE void StoreHalves(uint8_t* to, Floats values) {
  for (int i = 0; i < kLanes; ++i) {
    const uint16_t bits = FloatToFloat16(values[i]);
    std::memcpy(to + 2 * i, &bits, sizeof(bits));
  }
}
#else
OCTET_INLINE Floats LoadHalves(const uint8_t* from) {
  Floats values;
  asm("vcvtph2ps %1, %0"
      : "=v"(values)
      : "m"(*reinterpret_cast<const uint8_t (*)[2 * kLanes]>(from)));
  return values;
}

OCTET_INLINE void StoreHalves(uint8_t* to, Floats values) {
  asm("vcvtps2ph $0, %1, %0" : "=m"(*reinterpret_cast<uint8_t (*)[2 * kLanes]>(to)) : "v"(values));
}
#endif

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_HALVES_H_
