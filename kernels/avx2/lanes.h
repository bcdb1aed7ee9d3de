// Loads, stores and loops over whole vectors and the partial one at the end of a row.
#ifndef OCTET_KERNELS_AVX2_LANES_H_
#define OCTET_KERNELS_AVX2_LANES_H_

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/avx2/target.h"

namespace octet::internal {

inline constexpr int kFloatLanes = 8;

// Stands for kFloatLanes where a count of lanes is expected, and selects the faster overload.
using AllLanes = std::integral_constant<int, kFloatLanes>;

OCTET_AVX2_BEGIN

// The address need not be valid.
OCTET_INLINE void Prefetch(const void* base, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  _mm_prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(base) + bytes),
               _MM_HINT_T1);
}

// All bits set in the first `lanes` lanes.
OCTET_INLINE __m256i LaneMask(int lanes) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// The first `lanes` of `values`, and the rest of `filler`.
OCTET_INLINE __m256 FirstLanes(__m256 values, AllLanes, __m256) { return values; }
OCTET_INLINE __m256 FirstLanes(__m256 values, int lanes, __m256 filler) {
  return _mm256_blendv_ps(filler, values, _mm256_castsi256_ps(LaneMask(lanes)));
}

// The lanes that are not loaded are zero.
OCTET_INLINE __m256 LoadLanes(const float* from, AllLanes = {}) { return _mm256_loadu_ps(from); }
OCTET_INLINE __m256 LoadLanes(const float* from, int lanes) {
  return _mm256_maskload_ps(from, LaneMask(lanes));
}
OCTET_INLINE __m256i LoadLanes(const int32_t* from, AllLanes = {}) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}
OCTET_INLINE __m256i LoadLanes(const int32_t* from, int lanes) {
  return _mm256_maskload_epi32(from, LaneMask(lanes));
}

// Stores the first `count` bytes, up to 16, in pieces: masked stores are slow on AMD's CPUs.
OCTET_INLINE void StoreFirstBytes(void* to, __m128i bytes, int count) {
  auto* next = static_cast<char*>(to);
  if (count == 16) return _mm_storeu_si128(reinterpret_cast<__m128i*>(next), bytes);
  if (count & 8) {
    _mm_storeu_si64(next, bytes);
    bytes = _mm_srli_si128(bytes, 8);
    next += 8;
  }
  if (count & 4) {
    _mm_storeu_si32(next, bytes);
    bytes = _mm_srli_si128(bytes, 4);
    next += 4;
  }
  if (count & 2) {
    _mm_storeu_si16(next, bytes);
    bytes = _mm_srli_si128(bytes, 2);
    next += 2;
  }
  if (count & 1) *next = static_cast<char>(_mm_cvtsi128_si32(bytes));
}

OCTET_INLINE void StoreLanes(float* to, __m256 values, AllLanes = {}) {
  _mm256_storeu_ps(to, values);
}
OCTET_INLINE void StoreLanes(float* to, __m256 values, int lanes) {
  __m128 half = _mm256_castps256_ps128(values);
  if (lanes > 4) {
    _mm_storeu_ps(to, half);
    half = _mm256_extractf128_ps(values, 1);
    to += 4;
    lanes -= 4;
  }
  StoreFirstBytes(to, _mm_castps_si128(half), lanes * 4);
}

// Calls body(index, lanes) for the vectors of [begin, end), where `lanes` is AllLanes or an int.
template <typename Body>
OCTET_INLINE void ForEachVector(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kFloatLanes <= end; begin += kFloatLanes) body(begin, AllLanes{});
  if (begin < end) body(begin, static_cast<int>(end - begin));
}

// The sum, and the maximum, of all lanes, in all lanes.
OCTET_INLINE __m256 SumOfLanes(__m256 x) {
  x += _mm256_permute2f128_ps(x, x, 1);
  x += _mm256_permute_ps(x, 0x4e);
  return x + _mm256_permute_ps(x, 0xb1);
}
OCTET_INLINE __m256 MaxOfLanes(__m256 x) {
  x = _mm256_max_ps(x, _mm256_permute2f128_ps(x, x, 1));
  x = _mm256_max_ps(x, _mm256_permute_ps(x, 0x4e));
  return _mm256_max_ps(x, _mm256_permute_ps(x, 0xb1));
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_LANES_H_
