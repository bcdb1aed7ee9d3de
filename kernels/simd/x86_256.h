// The primitives of 256-bit targets; emulated.h defines what they do.
#ifndef OCTET_KERNELS_SIMD_X86_256_H_
#define OCTET_KERNELS_SIMD_X86_256_H_

#include <immintrin.h>

#include <algorithm>

#include "kernels/simd/x86.h"

OCTET_SIMD_BEGIN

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

OCTET_INLINE void StoreBytes(uint8_t* to, Bytes bytes, int count) {
  __m128i half = _mm256_castsi256_si128(As<__m256i>(bytes));
  if (count > 16) {
    StoreFirstBytes(to, half, 16);
    half = _mm256_extracti128_si256(As<__m256i>(bytes), 1);
    to += 16;
    count -= 16;
  }
  StoreFirstBytes(to, half, count);
}

OCTET_INLINE Ints LoadInts(const void* from, AllLanes = {}) {
  return As<Ints>(_mm256_loadu_si256(static_cast<const __m256i*>(from)));
}
OCTET_INLINE Ints LoadInts(const void* from, int lanes) {
  const Ints mask = Ints{0, 1, 2, 3, 4, 5, 6, 7} < lanes;
  return As<Ints>(_mm256_maskload_epi32(static_cast<const int32_t*>(from), As<__m256i>(mask)));
}
OCTET_INLINE void StoreInts(void* to, Ints vector, AllLanes = {}) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), As<__m256i>(vector));
}
OCTET_INLINE void StoreInts(void* to, Ints vector, int lanes) {
  StoreBytes(static_cast<uint8_t*>(to), As<Bytes>(vector), 4 * lanes);
}

OCTET_INLINE Ints WidenToInts(const uint8_t* from) {
  return As<Ints>(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}
OCTET_INLINE Words WidenToWords(const uint8_t* from) {
  return As<Words>(_mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

OCTET_INLINE Floats Min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
OCTET_INLINE Floats Max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
OCTET_INLINE Floats Sqrt(Floats x) { return _mm256_sqrt_ps(x); }
OCTET_INLINE Floats MulAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
OCTET_INLINE Floats NegMulAdd(Floats a, Floats b, Floats c) { return _mm256_fnmadd_ps(a, b, c); }
OCTET_INLINE Ints Round(Floats x) { return As<Ints>(_mm256_cvtps_epi32(x)); }

// Each half of the result holds that half of all four.
OCTET_INLINE __m256i NarrowHalves(Ints a, Ints b, Ints c, Ints d) {
  return _mm256_packus_epi16(_mm256_packs_epi32(As<__m256i>(a), As<__m256i>(b)),
                             _mm256_packs_epi32(As<__m256i>(c), As<__m256i>(d)));
}

OCTET_INLINE Bytes Narrow(Ints a, Ints b, Ints c, Ints d) {
  return As<Bytes>(_mm256_permutevar8x32_epi32(NarrowHalves(a, b, c, d),
                                               _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

template <int kVectors, int kCount>
OCTET_INLINE void StoreLevelRows(const Ints (&levels)[kCount], uint8_t* to, int64_t stride,
                                 auto lanes) {
  const auto at = [&](int i) { return levels[std::min(i, kCount - 1)]; };
  __m256i bytes[(kCount + 3) / 4];
  OCTET_UNROLL
  for (int i = 0; i < kCount; i += 4)
    Pin(bytes[i / 4] = NarrowHalves(at(i), at(i + 1), at(i + 2), at(i + 3)));
  OCTET_UNROLL
  for (int i = 0; i < kCount; i += kVectors, to += stride) {
    const __m128i low = _mm256_castsi256_si128(bytes[i / 4]);
    const __m128i high = _mm256_extracti128_si256(bytes[i / 4], 1);
    const __m128i two = i % 4 < 2 ? _mm_unpacklo_epi32(low, high) : _mm_unpackhi_epi32(low, high);
    StoreFirstBytes(to, i % 2 == 0 ? two : _mm_unpackhi_epi64(two, two),
                    (kVectors - 1) * kLanes + lanes);
  }
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_X86_256_H_
