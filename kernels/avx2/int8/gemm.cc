#include "kernels/avx2/int8/gemm.h"

#include <algorithm>

#include "kernels/avx2/int8/sinks.h"

namespace octet::internal {
namespace {

OCTET_AVX2_BEGIN

// In assembly, so that the products keep their order and need few registers.
OCTET_INLINE __m256i MultiplyBytes(__m256i activations, const __m256i& weights) {
  __m256i pairs;
  asm volatile("vpmaddubsw %2, %1, %0" : "=x"(pairs) : "x"(activations), "xm"(weights));
  return pairs;
}

template <int kRows, int kVectors>
OCTET_INLINE void AddQuads(const uint8_t* rows, int64_t stride, const __m256i* weights,
                           __m256i ones, __m256i (&tile)[kRows][kVectors]) {
  const __m256i first[] = {weights[0], weights[1]};
  const __m256i second = weights[2];
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const __m256i a = Broadcast4Bytes(rows + row * stride);
    const __m256i b = Broadcast4Bytes(rows + row * stride + 4);
    const __m256i low = _mm256_add_epi16(MultiplyBytes(a, first[0]), MultiplyBytes(b, second));
    Accumulate(tile[row][0], _mm256_madd_epi16(low, ones));
    if constexpr (kVectors == 2) {
      // No register is left for the fourth vector of weights.
      __m256i pairs;
      asm volatile("vpmaddubsw %2, %1, %0" : "=x"(pairs) : "x"(b), "m"(weights[3]));
      const __m256i high = _mm256_add_epi16(MultiplyBytes(a, first[1]), pairs);
      Accumulate(tile[row][1], _mm256_madd_epi16(high, ones));
    }
  }
}

// Half of a step.
template <Summation kSummation, int kRows, int kVectors>
OCTET_INLINE void AddPairs(const uint8_t* rows, int64_t stride, const __m256i* weights,
                           __m256i ones, __m256i (&tile)[kRows][kVectors]) {
  const __m256i held[] = {weights[0], weights[1]};
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const __m256i a = Broadcast4Bytes(rows + row * stride);
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Accumulate(tile[row][v], kSummation == Summation::kWide
                                   ? _mm256_madd_epi16(a, held[v])
                                   : _mm256_madd_epi16(_mm256_maddubs_epi16(a, held[v]), ones));
    }
  }
}

// Multiplies tiles of kRows rows while that many are left, and moves `p` and `sink` past them.
template <Summation kSummation, int kRows, int kVectors, typename Sink>
OCTET_INLINE void MultiplyTiles(PanelProduct& p, int64_t prefetch_step, Sink& sink) {
  const __m256i ones = _mm256_set1_epi16(1);
  const uint8_t* const end = p.weights + p.steps * kStepWeightBytes;
  for (; p.row_count >= kRows; p.row_count -= kRows, p.rows += kRows * p.row_stride) {
    __m256i tile[kRows][kVectors];
    OCTET_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      tile[i / kVectors][i % kVectors] = LoadVector(p.initial + i % kVectors * kLanes);
    }
    const uint8_t* rows = p.rows;
    const uint8_t* step = p.weights;
    do {
      const auto* weights = reinterpret_cast<const __m256i*>(step);
      __builtin_prefetch(p.upcoming, 0, 2);
      p.upcoming += prefetch_step;
      if constexpr (kSummation == Summation::kQuads) {
        AddQuads(rows, p.row_stride, weights, ones, tile);
      } else {
        AddPairs<kSummation>(rows, p.row_stride, weights, ones, tile);
        AddPairs<kSummation>(rows + 4, p.row_stride, weights + 2, ones, tile);
      }
      rows += kStepRowBytes;
      step += kStepWeightBytes;
    } while (step != end);
    Put(tile, sink);
  }
}

template <Summation kSummation, int kVectors, typename Sink>
void MultiplyRows(const PanelProduct& product, const Sink& destination) {
  PanelProduct p = product;
  Sink sink = destination;
  constexpr int kRows = kSummation == Summation::kWide ? 6 : 4;
  // The prefetches are spread evenly over all tiles.
  const auto tiles = static_cast<uint32_t>(std::max<int64_t>(1, (p.row_count + 2) / kRows));
  const int64_t prefetch_step = std::min(64U, (kStepWeightBytes + tiles - 1) / tiles);
  MultiplyTiles<kSummation, kRows, kVectors>(p, prefetch_step, sink);
  if constexpr (kRows > 4) MultiplyTiles<kSummation, 4, kVectors>(p, prefetch_step, sink);
  MultiplyTiles<kSummation, 1, kVectors>(p, 0, sink);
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
