// The primitives of 512-bit targets; emulated.h defines what they do.
#ifndef OCTET_KERNELS_SIMD_X86_512_H_
#define OCTET_KERNELS_SIMD_X86_512_H_

#include <immintrin.h>

#include <algorithm>

#include "kernels/simd/x86.h"

OCTET_SIMD_BEGIN

// For a count from 1 to 64.
OCTET_INLINE uint64_t FirstBits(int count) { return ~uint64_t{0} >> (64 - count); }

OCTET_INLINE void StoreBytes(uint8_t* to, Bytes bytes, int count) {
  _mm512_mask_storeu_epi8(to, FirstBits(count), As<__m512i>(bytes));
}

OCTET_INLINE Ints LoadInts(const void* from, AllLanes = {}) {
  return As<Ints>(_mm512_loadu_si512(from));
}
OCTET_INLINE Ints LoadInts(const void* from, int lanes) {
  return As<Ints>(_mm512_maskz_loadu_epi32(FirstBits(lanes), from));
}
OCTET_INLINE void StoreInts(void* to, Ints vector, AllLanes = {}) {
  _mm512_storeu_si512(to, As<__m512i>(vector));
}
OCTET_INLINE void StoreInts(void* to, Ints vector, int lanes) {
  _mm512_mask_storeu_epi32(to, FirstBits(lanes), As<__m512i>(vector));
}

OCTET_INLINE Ints WidenToInts(const uint8_t* from) {
  return As<Ints>(_mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}
OCTET_INLINE Words WidenToWords(const uint8_t* from) {
  return As<Words>(
      _mm512_cvtepu8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
}

OCTET_INLINE Floats Min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
OCTET_INLINE Floats Max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
OCTET_INLINE Floats Sqrt(Floats x) { return _mm512_sqrt_ps(x); }
OCTET_INLINE Floats MulAdd(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
OCTET_INLINE Floats NegMulAdd(Floats a, Floats b, Floats c) { return _mm512_fnmadd_ps(a, b, c); }
OCTET_INLINE Ints Round(Floats x) { return As<Ints>(_mm512_cvtps_epi32(x)); }

OCTET_INLINE Bytes Narrow(Ints a, Ints b, Ints c, Ints d) {
  // Packing leaves a quarter of each of the four in every 128 bits.
  const __m512i quarters = _mm512_packus_epi16(_mm512_packs_epi32(As<__m512i>(a), As<__m512i>(b)),
                                               _mm512_packs_epi32(As<__m512i>(c), As<__m512i>(d)));
  const Ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return As<Bytes>(_mm512_permutexvar_epi32(As<__m512i>(order), quarters));
}

template <int kVectors, int kCount>
OCTET_INLINE void StoreLevelRows(const Ints (&levels)[kCount], uint8_t* to, int64_t stride,
                                 auto lanes) {
  const auto at = [&](int i) { return levels[std::min(i, kCount - 1)]; };
  constexpr bool kWhole = std::is_same_v<decltype(lanes), AllLanes>;
  const uint64_t mask = FirstBits((kVectors - 1) * kLanes + lanes);
  __m512i bytes = {};
  OCTET_UNROLL
  for (int i = 0; i < kCount; i += kVectors, to += stride) {
    if (i % 4 == 0) bytes = As<__m512i>(Narrow(at(i), at(i + 1), at(i + 2), at(i + 3)));
    if constexpr (kVectors == 2) {
      const __m256i row =
          i % 4 == 0 ? _mm512_castsi512_si256(bytes) : _mm512_extracti64x4_epi64(bytes, 1);
      kWhole ? _mm256_storeu_epi8(to, row) : _mm256_mask_storeu_epi8(to, mask, row);
    } else {
      const __m128i row = i % 4 == 0   ? _mm512_castsi512_si128(bytes)
                          : i % 4 == 1 ? _mm512_extracti32x4_epi32(bytes, 1)
                          : i % 4 == 2 ? _mm512_extracti32x4_epi32(bytes, 2)
                                       : _mm512_extracti32x4_epi32(bytes, 3);
      kWhole ? _mm_storeu_epi8(to, row) : _mm_mask_storeu_epi8(to, mask, row);
    }
  }
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_X86_512_H_
