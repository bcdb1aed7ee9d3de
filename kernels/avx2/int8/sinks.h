// Where a kernel puts a tile of sums that it holds in registers: kRows pixels of kVectors * 8
// channels. Each call of Put moves on by kRows pixels.
#ifndef OCTET_KERNELS_AVX2_INT8_SINKS_H_
#define OCTET_KERNELS_AVX2_INT8_SINKS_H_

#include "kernels/avx2/int8/epilogue.h"
#include "kernels/avx2/int8/vectors.h"

namespace octet::internal {

OCTET_AVX2_BEGIN

// Into a buffer for Epilogue::Apply.
template <int kRows, int kVectors>
OCTET_INLINE void Put(const __m256i (&tile)[kRows][kVectors], int32_t*& sums) {
  OCTET_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    StoreVector(sums + i / kVectors * kPanel + i % kVectors * kLanes,
                tile[i / kVectors][i % kVectors]);
  }
  sums += kRows * kPanel;
}

// Straight into the output.
template <int kRows, int kVectors>
OCTET_INLINE void Put(const __m256i (&tile)[kRows][kVectors], Requantization& to) {
  __m256i steps[kRows][kVectors];
  OCTET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const __m256 scale = _mm256_loadu_ps(to.scales + v * kLanes);
    const __m256 shift = _mm256_loadu_ps(to.shifts + v * kLanes);
    OCTET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      steps[row][v] =
          _mm256_cvtps_epi32(_mm256_fmadd_ps(_mm256_cvtepi32_ps(tile[row][v]), scale, shift));
    }
  }
  const __m256i zero_points = _mm256_packs_epi32(
      LoadVector(to.zero_points), LoadVector(to.zero_points + (kVectors - 1) * kLanes));
  OCTET_UNROLL
  for (int row = 0; row < kRows; row += 4 / kVectors) {
    __m256i four[4];
    OCTET_UNROLL
    for (int i = 0; i < 4; ++i) four[i] = steps[(row + i / kVectors) % kRows][i % kVectors];
    StoreByteRows<kVectors>(PackLevels(four[0], four[1], four[2], four[3], zero_points),
                            to.output + row * to.stride, to.stride, kRows - row);
  }
  to.output += kRows * to.stride;
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_SINKS_H_
