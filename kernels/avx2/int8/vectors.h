// Loads, stores and multiply-adds of the integer vectors that all int8 kernels use.
#ifndef OCTET_KERNELS_AVX2_INT8_VECTORS_H_
#define OCTET_KERNELS_AVX2_INT8_VECTORS_H_

#include <cstdint>
#include <cstring>

#include "kernels/avx2/target.h"

namespace octet::internal {

// The int32 sums in a vector, and the output channels that the kernels work on together.
inline constexpr int kLanes = 8;
inline constexpr int kPanel = 16;

// Before a loop over registers.
#define OCTET_UNROLL _Pragma("GCC unroll 16")

OCTET_AVX2_BEGIN

OCTET_INLINE __m256i LoadVector(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}
OCTET_INLINE void StoreVector(void* to, __m256i vector) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), vector);
}
OCTET_INLINE __m128i Load16Bytes(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
OCTET_INLINE void Store16Bytes(void* to, __m128i bytes) {
  _mm_storeu_si128(static_cast<__m128i*>(to), bytes);
}

OCTET_INLINE __m256i Broadcast4Bytes(const void* from) {
  return _mm256_castps_si256(_mm256_broadcast_ss(static_cast<const float*>(from)));
}
OCTET_INLINE __m256i Broadcast8Bytes(const void* from) {
  return _mm256_castpd_si256(_mm256_broadcast_sd(static_cast<const double*>(from)));
}

// Writes the first `count` bytes, of at most 8.
OCTET_INLINE void StoreFirstBytes(uint8_t* to, uint64_t bytes, int count) {
  OCTET_UNROLL
  for (int piece = 4; piece >= 1; piece /= 2) {
    if (count < piece) continue;
    std::memcpy(to, &bytes, piece);
    to += piece;
    bytes >>= 8 * piece;
    count -= piece;
  }
  if (count > 0) *to = bytes;
}

// sum += addend. As an intrinsic, this makes GCC copy each sum to another register and back.
OCTET_INLINE void Accumulate(__m256i& sum, __m256i addend) {
  asm volatile("vpaddd %1, %0, %0" : "+x"(sum) : "x"(addend));
}

// Adds each zero point to the steps of a and b, and of c and d, and saturates them to 32 bytes in
// order. `zero_points` are int16, in the order that vpackssdw leaves a and b.
OCTET_INLINE __m256i PackLevels(__m256i a, __m256i b, __m256i c, __m256i d, __m256i zero_points) {
  const __m256i bytes =
      _mm256_packus_epi16(_mm256_adds_epi16(_mm256_packs_epi32(a, b), zero_points),
                          _mm256_adds_epi16(_mm256_packs_epi32(c, d), zero_points));
  return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// Stores the 32 bytes as the first `rows` rows of kVectors * 8 bytes.
template <int kVectors>
OCTET_INLINE void StoreByteRows(__m256i bytes, uint8_t* to, int64_t stride, int rows) {
  const __m128i halves[] = {_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)};
  OCTET_UNROLL
  for (int row = 0; row < 4 / kVectors; ++row) {
    if (row >= rows) break;
    if constexpr (kVectors == 2) {
      Store16Bytes(to + row * stride, halves[row]);
    } else if (row % 2 == 0) {
      _mm_storeu_si64(to + row * stride, halves[row / 2]);
    } else {
      _mm_storeh_pi(reinterpret_cast<__m64*>(to + row * stride), _mm_castsi128_ps(halves[row / 2]));
    }
  }
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_VECTORS_H_
