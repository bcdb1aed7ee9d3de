#include "kernels/avx2/int8/gemm.h"

#include <algorithm>

#include "kernels/avx2/int8/sinks.h"

namespace octet::internal {
namespace {

OCTET_AVX2_BEGIN

// The order of the instructions in these loops is worth 5 to 10%, so it is pinned.

// The rows of a tile, addressed from two pointers so that few registers are needed.
class TileRows {
 public:
  OCTET_INLINE TileRows(const uint8_t* first, int64_t stride)
      : bases_{first, first + 3 * stride}, stride_(stride) {}

  OCTET_INLINE __m256i Broadcast(int row, int half) const {
    return Broadcast4Bytes(bases_[row / 3] + row % 3 * stride_ + half * kStepRowBytes / 2);
  }
  template <int kRows>
  OCTET_INLINE void Advance() {
    OCTET_UNROLL
    for (int i = 0; i < CeilDiv(kRows, 3); ++i) {
      bases_[i] += kStepRowBytes;
      asm("" : "+r"(bases_[i]));
    }
  }

 private:
  const uint8_t* bases_[2];
  int64_t stride_;
};

template <int kRows, int kVectors>
OCTET_INLINE void AddQuads(const TileRows& rows, const __m256i* weights, __m256i ones,
                           __m256i (&tile)[kRows][kVectors]) {
  const __m256i held[] = {weights[0], weights[1], weights[2]};
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const __m256i halves[] = {rows.Broadcast(row, 0), rows.Broadcast(row, 1)};
    __m256i pairs[2 * kVectors];
    OCTET_UNROLL
    for (int i = 0; i < 2 * kVectors; ++i) {
      if (i < 3) {
        asm volatile("vpmaddubsw %2, %1, %0"
                     : "=x"(pairs[i])
                     : "x"(halves[i % 2]), "x"(held[i % 2 * 2 + i / 2]));
      } else {
        // No register is left for the fourth vector of weights.
        asm volatile("vpmaddubsw %2, %1, %0" : "=x"(pairs[i]) : "x"(halves[1]), "m"(weights[3]));
      }
    }
    __m256i quads[kVectors];
    OCTET_STAGE(quads, v, _mm256_add_epi16(pairs[2 * v], pairs[2 * v + 1]));
    OCTET_STAGE(quads, v, _mm256_madd_epi16(quads[v], ones));
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) Accumulate(tile[row][v], quads[v]);
  }
}

template <Summation kSummation, int kRows, int kVectors>
OCTET_INLINE void AddHalfStep(const TileRows& rows, int half, const __m256i* weights, __m256i ones,
                              __m256i (&tile)[kRows][kVectors]) {
  const __m256i held[] = {weights[2 * half], weights[2 * half + 1]};
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const __m256i inputs = rows.Broadcast(row, half);
    __m256i sums[kVectors];
    if constexpr (kSummation == Summation::kWide) {
      OCTET_STAGE(sums, v, _mm256_madd_epi16(inputs, held[v]));
    } else {
      OCTET_STAGE(sums, v, _mm256_maddubs_epi16(inputs, held[v]));
      OCTET_STAGE(sums, v, _mm256_madd_epi16(sums[v], ones));
    }
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) Accumulate(tile[row][v], sums[v]);
  }
}

// Multiplies tiles of kRows rows from `row` on while that many are left, and returns the next row.
template <Summation kSummation, int kRows, int kVectors, typename Sink>
OCTET_INLINE int64_t MultiplyTiles(PanelProduct& p, int64_t row, int64_t prefetch_step,
                                   const Sink& sink) {
  const __m256i ones = _mm256_set1_epi16(1);
  const uint8_t* const end = p.weights + p.steps * kStepWeightBytes;
  for (; row + kRows <= p.row_count; row += kRows) {
    __m256i tile[kRows][kVectors];
    OCTET_UNROLL
    for (auto& sums : tile) OCTET_STAGE(sums, v, LoadVector(p.initial + v * kLanes));
    TileRows rows(p.rows + row * p.row_stride, p.row_stride);
    const uint8_t* step = p.weights;
    do {
      const auto* weights = reinterpret_cast<const __m256i*>(step);
      __builtin_prefetch(p.upcoming, 0, 2);
      p.upcoming += prefetch_step;
      if constexpr (kSummation == Summation::kQuads) {
        AddQuads(rows, weights, ones, tile);
      } else {
        AddHalfStep<kSummation>(rows, 0, weights, ones, tile);
        AddHalfStep<kSummation>(rows, 1, weights, ones, tile);
      }
      rows.Advance<kRows>();
      step += kStepWeightBytes;
    } while (step != end);
    sink.Put(tile, row);
  }
  return row;
}

template <Summation kSummation, int kVectors, typename Destination>
void MultiplyRows(const PanelProduct& product, const Destination& destination) {
  PanelProduct p = product;
  const SinkFor<Destination, kVectors> sink(destination);
  constexpr int kRows = kSummation == Summation::kWide ? 6 : 4;
  // The prefetches are spread evenly over all tiles.
  const auto tiles = static_cast<uint32_t>(std::max<int64_t>(1, (p.row_count + 2) / kRows));
  const int64_t prefetch_step = std::min(64U, (kStepWeightBytes + tiles - 1) / tiles);
  int64_t row = MultiplyTiles<kSummation, kRows, kVectors>(p, 0, prefetch_step, sink);
  if constexpr (kRows > 4)
    row = MultiplyTiles<kSummation, 4, kVectors>(p, row, prefetch_step, sink);
  MultiplyTiles<kSummation, 1, kVectors>(p, row, 0, sink);
}

OCTET_AVX2_END

template <Summation kSummation, typename Sink>
void DispatchOnWidth(const PanelProduct& product, const Sink& sink) {
  if (product.channels > kLanes) return MultiplyRows<kSummation, 2>(product, sink);
  MultiplyRows<kSummation, 1>(product, sink);
}

template <typename Sink>
void Dispatch(const PanelProduct& product, const Sink& sink) {
  switch (product.summation) {
    case Summation::kQuads:
      return DispatchOnWidth<Summation::kQuads>(product, sink);
    case Summation::kPairs:
      return DispatchOnWidth<Summation::kPairs>(product, sink);
    case Summation::kWide:
      return DispatchOnWidth<Summation::kWide>(product, sink);
  }
}

}  // namespace

void MultiplyPanel(const PanelProduct& product, int32_t* sums) { Dispatch(product, sums); }

void MultiplyPanel(const PanelProduct& product, const Requantization& output) {
  Dispatch(product, output);
}

}  // namespace octet::internal
