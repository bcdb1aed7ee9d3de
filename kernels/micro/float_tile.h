// The register tile of every float32 product.
#ifndef OCTET_KERNELS_MICRO_FLOAT_TILE_H_
#define OCTET_KERNELS_MICRO_FLOAT_TILE_H_

#include <limits>

#include "kernels/micro/micro.h"

OCTET_SIMD_BEGIN

// Of two vectors each. They keep both FMA units busy; more would need too many row pointers.
inline constexpr int kFloatTileRows = kRegisters > 16 ? 8 : 6;

template <int kRows, int kVectors>
struct FloatTile {
  // Calls body(row, vector, sum) for each sum.
  template <typename Body>
  OCTET_INLINE void ForEach(const Body& body) {
    OCTET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      OCTET_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) body(row, vector, sums[row][vector]);
    }
  }

  // sums[row] += a[row][k] * (the vectors at `b`; the last of three is at b + third)
  OCTET_INLINE void Step(const float* const* a, int64_t k, const float* b, int64_t third = 0) {
    Floats right[kVectors];
    OCTET_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      right[vector] = LoadFloats(b + (kVectors == 3 && vector == 2 ? third : vector * kLanes));
    Step(a, k, right);
  }

  OCTET_INLINE void Step(const float* const* a, int64_t k, const Floats (&right)[kVectors]) {
    OCTET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Floats left = Splat(a[row][k]);
      OCTET_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        AddProduct(sums[row][vector], left, right[vector]);
    }
  }

  OCTET_INLINE void Start(const FloatSink& sink, int64_t column) {
    const float* const bias = sink.bias + column;
    ForEach([&](int, int vector, Floats& sum) { sum = LoadFloats(bias + vector * kLanes); });
  }

  OCTET_INLINE void Settle() {
    OCTET_UNROLL
    for (auto& row : sums) OCTET_TARGET::Settle(row);
  }

  OCTET_INLINE void Store(const FloatSink& sink, int64_t first_row, int64_t column) {
    Settle();
    if (sink.residual.data != nullptr) {
      const Block<const float> residual{sink.residual[first_row] + column,
                                        sink.residual.row_stride};
      ForEach([&](int row, int vector, Floats& sum) {
        sum += LoadFloats(residual[row] + vector * kLanes);
      });
    }
    if (sink.clip.kind != Activation::kNone) {
      const Floats low = Splat(sink.clip.alpha);
      const Floats high = Splat(sink.clip.beta);
      ForEach([&](int, int, Floats& sum) { sum = Max(low, sum); });
      if (sink.clip.beta < std::numeric_limits<float>::infinity())
        ForEach([&](int, int, Floats& sum) { sum = Min(high, sum); });
    }
    const Block<float> to{sink.to[first_row] + column, sink.to.row_stride};
    ForEach([&](int row, int vector, Floats& sum) { StoreFloats(to[row] + vector * kLanes, sum); });
  }

  Floats sums[kRows][kVectors];
};

OCTET_SIMD_END

#endif  // OCTET_KERNELS_MICRO_FLOAT_TILE_H_
