// What all packings of int8 weights share. A panel of centered weights is one vector of words.
#ifndef OCTET_KERNELS_MICRO_PACKING_H_
#define OCTET_KERNELS_MICRO_PACKING_H_

#include "kernels/micro/micro.h"

OCTET_SIMD_BEGIN

OCTET_INLINE Words Magnitude(Words x) { return x < 0 ? -x : x; }

inline int LargestWord(Words x) {
  int largest = x[0];
  for (int i = 1; i < kPanel; ++i) largest = x[i] > largest ? x[i] : largest;
  return largest;
}

// As [kPanel][2].
OCTET_INLINE void StoreInterleaved(uint8_t* to, Words first, Words second) {
  StoreInts(to, Interleave<0>(first, second));
  StoreInts(to + kVectorBytes, Interleave<1>(first, second));
}

// Adds kPanel int16 to as many int32.
OCTET_INLINE void AddWidened(int32_t* sums, Words values) {
  StoreInts(sums, LoadInts(sums) + (Interleave<0>(values, values) >> 16));
  StoreInts(sums + kLanes, LoadInts(sums + kLanes) + (Interleave<1>(values, values) >> 16));
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_MICRO_PACKING_H_
