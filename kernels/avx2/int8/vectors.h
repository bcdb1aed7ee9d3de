// Loads, stores and multiply-adds of the integer vectors that all int8 kernels use.
#ifndef OCTET_KERNELS_AVX2_INT8_VECTORS_H_
#define OCTET_KERNELS_AVX2_INT8_VECTORS_H_

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "kernels/avx2/target.h"

namespace octet::internal {

// The int32 sums in a vector, and the output channels that the kernels work on together.
inline constexpr int kLanes = 8;
inline constexpr int kPanel = 16;

// Which of a panel's channels the two vectors of a pixel hold.
enum class Lanes {
  kInOrder,   // 0-7 and 8-15.
  kUnpacked,  // 0-3 with 8-11, and 4-7 with 12-15, as vpunpcklwd and vpunpckhwd leave them.
};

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

// Saturates every two vectors to one of int16. A last vector that is alone is taken twice.
template <int kCount>
OCTET_INLINE void PackWords(const __m256i (&values)[kCount], __m256i (&words)[(kCount + 1) / 2]) {
  OCTET_STAGE(words, i, _mm256_packs_epi32(values[2 * i], values[std::min(2 * i + 1, kCount - 1)]));
}

// Saturates what PackWords gave to uint8, and stores it as rows of kVectors * 8 bytes.
template <int kRows, int kVectors, Lanes kOrder = Lanes::kInOrder, int kWords>
OCTET_INLINE void StoreByteRows(const __m256i (&words)[kWords], uint8_t* to, int64_t stride) {
  __m256i bytes[(kWords + 1) / 2];
  OCTET_STAGE(bytes, i, _mm256_packus_epi16(words[2 * i], words[std::min(2 * i + 1, kWords - 1)]));
  OCTET_UNROLL
  for (int i = 0; i < kRows * kVectors; i += kVectors, to += stride) {
    const __m128i low = _mm256_castsi256_si128(bytes[i / 4]);
    const __m128i high = _mm256_extracti128_si256(bytes[i / 4], 1);
    __m128i row = i % 4 < 2 ? _mm_unpacklo_epi32(low, high) : _mm_unpackhi_epi32(low, high);
    if (kOrder == Lanes::kUnpacked)
      row = i % 4 < 2 ? _mm_unpacklo_epi64(low, high) : _mm_unpackhi_epi64(low, high);
    if (kVectors == 2) {
      Store16Bytes(to, row);
    } else if (i % 2 == 0) {
      _mm_storeu_si64(to, row);
    } else {
      _mm_storeh_pi(reinterpret_cast<__m64*>(to), _mm_castsi128_ps(row));
    }
  }
}

// Makes the compiler read an object from memory where it needs it. Left to itself, GCC keeps
// constants in registers and then saves and restores them around every inner loop.
template <typename T>
OCTET_INLINE const T& FromMemory(const T& object) {
  const T* address = &object;
  asm volatile("" : "+r"(address) : "m"(object));
  return *address;
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_VECTORS_H_
