// The register tile of every float32 matrix product.
#ifndef OCTET_KERNELS_AVX2_FLOAT_TILE_H_
#define OCTET_KERNELS_AVX2_FLOAT_TILE_H_

#include <cstdint>

#include "kernels/avx2/lanes.h"

namespace octet::internal {

// Six rows of two vectors take 12 of the 16 registers, and keep both FMA units busy.
inline constexpr int kFloatTileRows = 6;

OCTET_AVX2_BEGIN

// sum += a * b. Given the intrinsic, GCC shuffles a tile's sums between registers and spills some.
OCTET_INLINE void AddProduct(__m256& sum, __m256 a, __m256 b) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
}

template <int kRows, int kVectors>
struct FloatTile {
  // Calls body(row, vector, sum) for each sum.
  template <typename Body>
  OCTET_INLINE void ForEach(const Body& body) {
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 16
      for (int vector = 0; vector < kVectors; ++vector) body(row, vector, sums[row][vector]);
    }
  }

  // sums[row] += a[row][k] * (the vectors at `b`; the last of three is at b + third)
  OCTET_INLINE void Step(const float* const* a, int64_t k, const float* b, int64_t third = 0) {
    __m256 right[kVectors];
#pragma GCC unroll 16
    for (int vector = 0; vector < kVectors; ++vector)
      right[vector] = LoadLanes(b + (kVectors == 3 && vector == 2 ? third : vector * kFloatLanes));
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const __m256 left = _mm256_set1_ps(a[row][k]);
#pragma GCC unroll 16
      for (int vector = 0; vector < kVectors; ++vector)
        AddProduct(sums[row][vector], left, right[vector]);
    }
  }

  OCTET_INLINE void MultiplyAdd(const float* const* a, const float* b, int64_t b_stride,
                                int64_t depth) {
#pragma GCC unroll 4
    for (int64_t k = 0; k < depth; ++k) Step(a, k, b + k * b_stride);
  }

  __m256 sums[kRows][kVectors];
};

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_FLOAT_TILE_H_
