// Loads, stores and multiply-adds of the integer vectors that all int8 kernels use.
#ifndef OCTET_KERNELS_AVX2_INT8_VECTORS_H_
#define OCTET_KERNELS_AVX2_INT8_VECTORS_H_

#include <cstdint>
#include <iterator>

#include "kernels/avx2/target.h"

namespace octet::internal {

// The int32 sums in a vector, and the output channels that the kernels work on together.
inline constexpr int kLanes = 8;
inline constexpr int kPanel = 16;

// Before a loop over registers.
#define OCTET_UNROLL _Pragma("GCC unroll 16")

// Sets each vectors[i] to an expression of i, and keeps the compiler from interleaving this stage
// of a computation with the next. Long chains of dependent instructions then overlap as written,
// where the CPU would not look far enough ahead to overlap them by itself.
#define OCTET_STAGE(vectors, i, ...)                               \
  OCTET_UNROLL                                                     \
  for (int i = 0; i < static_cast<int>(std::size(vectors)); ++i) { \
    (vectors)[i] = (__VA_ARGS__);                                  \
    asm volatile("" : "+x"((vectors)[i]));                         \
  }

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

// sum += addend. As an intrinsic, this makes GCC copy each sum to another register and back.
OCTET_INLINE void Accumulate(__m256i& sum, __m256i addend) {
  asm volatile("vpaddd %1, %0, %0" : "+x"(sum) : "x"(addend));
}

// The vpermd that undoes the interleaving of two rounds of packing.
OCTET_INLINE __m256i PackedOrder() { return _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7); }

// Adds zero points to `steps`, and saturates every four vectors to one of bytes. `zero_points` are
// int16, in the order that vpackssdw leaves two vectors.
template <int kCount>
OCTET_INLINE void PackLevels(const __m256i (&steps)[kCount], __m256i zero_points, __m256i order,
                             __m256i (&bytes)[(kCount + 3) / 4]) {
  constexpr int kWords = (kCount + 1) / 2;
  __m256i words[kWords];
  OCTET_STAGE(words, i, _mm256_packs_epi32(steps[2 * i], steps[(2 * i + 1) % kCount]));
  OCTET_STAGE(words, i, _mm256_adds_epi16(words[i], zero_points));
  OCTET_STAGE(bytes, i, _mm256_packus_epi16(words[2 * i], words[(2 * i + 1) % kWords]));
  OCTET_STAGE(bytes, i, _mm256_permutevar8x32_epi32(bytes[i], order));
}

// Stores the bytes as rows of kVectors * 8.
template <int kRows, int kVectors>
OCTET_INLINE void StoreByteRows(const __m256i* bytes, uint8_t* to, int64_t stride) {
  OCTET_UNROLL
  for (int i = 0; i < kRows * kVectors; i += kVectors, to += stride) {
    const __m128i half = i % 4 < 2 ? _mm256_castsi256_si128(bytes[i / 4])
                                   : _mm256_extracti128_si256(bytes[i / 4], 1);
    if (kVectors == 2) {
      Store16Bytes(to, half);
    } else if (i % 2 == 0) {
      _mm_storeu_si64(to, half);
    } else {
      _mm_storeh_pi(reinterpret_cast<__m64*>(to), _mm_castsi128_ps(half));
    }
  }
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_VECTORS_H_
