#include "kernels/avx2/int8/gemm.h"

#include "graph/base/cpu.h"
#include "kernels/avx2/int8/gemm_512.h"
#include "kernels/avx2/int8/sinks.h"

namespace octet::internal {
namespace {

OCTET_AVX2_BEGIN

constexpr int kTileRows = 4;

// The place that a tile has reached in its rows.
class TileRows {
 public:
  OCTET_INLINE TileRows(const uint8_t* first, int64_t stride) : first_(first), stride_(stride) {}

  // In assembly, since GCC would spend a register or an instruction on each address.
  template <int kHalf>
  OCTET_INLINE __m256i Broadcast(int row) const {
    __m256i bytes;
    if (row == 0) {
      asm volatile("vbroadcastss %c2(%1), %0" : "=x"(bytes) : "r"(first_), "i"(4 * kHalf));
    } else if (row == 2) {
      asm volatile("vbroadcastss %c3(%1,%2,2), %0"
                   : "=x"(bytes)
                   : "r"(first_), "r"(stride_), "i"(4 * kHalf));
    } else {
      asm volatile("vbroadcastss %c3(%1,%2), %0"
                   : "=x"(bytes)
                   : "r"(first_), "r"(row * stride_), "i"(4 * kHalf));
    }
    return bytes;
  }

  OCTET_INLINE void Advance() { first_ += kStepRowBytes; }

 private:
  const uint8_t* first_;
  int64_t stride_;
};

OCTET_INLINE __m256i MultiplyBytes(__m256i inputs, __m256i weights) {
  __m256i pairs;
  asm volatile("vpmaddubsw %2, %1, %0" : "=x"(pairs) : "x"(inputs), "x"(weights));
  return pairs;
}

// The order of these instructions is worth 5 to 10% on Zen 3, so assembly pins it.
template <int kRows, int kVectors>
OCTET_INLINE void AddQuads(const TileRows& rows, const __m256i* weights, __m256i ones,
                           __m256i (&tile)[kRows][kVectors]) {
  const __m256i held[] = {weights[0], weights[1], weights[2]};
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const __m256i first = rows.Broadcast<0>(row);
    __m256i sums[kVectors];
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = MultiplyBytes(first, held[v]);
    const __m256i second = rows.Broadcast<1>(row);
    __m256i more[2] = {MultiplyBytes(second, held[2])};
    if constexpr (kVectors == 2) {
      // No register is left for the fourth vector of weights.
      asm volatile("vpmaddubsw %2, %1, %0" : "=x"(more[1]) : "x"(second), "m"(weights[3]));
    }
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v)
      asm volatile("vpaddw %1, %0, %0" : "+x"(sums[v]) : "x"(more[v]));
    OCTET_UNROLL
    for (__m256i& sum : sums) asm volatile("vpmaddwd %1, %0, %0" : "+x"(sum) : "x"(ones));
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) Accumulate(tile[row][v], sums[v]);
  }
}

template <Summation kSummation, int kHalf, int kRows, int kVectors>
OCTET_INLINE void AddHalfStep(const TileRows& rows, const __m256i* weights, __m256i ones,
                              __m256i (&tile)[kRows][kVectors]) {
  const __m256i held[] = {weights[2 * kHalf], weights[2 * kHalf + 1]};
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const __m256i inputs = rows.Broadcast<kHalf>(row);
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
        AddHalfStep<kSummation, 0>(rows, weights, ones, tile);
        AddHalfStep<kSummation, 1>(rows, weights, ones, tile);
      }
      rows.Advance();
      step += kStepWeightBytes;
    } while (step != end);
    sink.Put(tile, row);
  }
  return row;
}

template <Summation kSummation, int kVectors, typename Destination>
void MultiplyRows(const PanelProduct& product, const Destination& destination) {
  PanelProduct p = product;
  const SinkFor<Destination, kVectors> sink(destination, nullptr);
  const int64_t prefetch_step = PrefetchStep(p.row_count / kTileRows);
  const int64_t row = MultiplyTiles<kSummation, kTileRows, kVectors>(p, 0, prefetch_step, sink);
  MultiplyTiles<kSummation, 1, kVectors>(p, row, 0, sink);
}

OCTET_AVX2_END

template <typename Destination>
void Dispatch(const PanelProduct& product, const Destination& destination) {
  static const bool has_avx512 = CanRun(Isa::kAvx512);
  if (has_avx512 && product.channels > kLanes) return MultiplyPanel512(product, destination);
  WithSummation(product.summation, [&]<Summation kSummation>() {
    if (product.channels > kLanes) return MultiplyRows<kSummation, 2>(product, destination);
    MultiplyRows<kSummation, 1>(product, destination);
  });
}

}  // namespace

void MultiplyPanel(const PanelProduct& product, int32_t* sums) { Dispatch(product, sums); }

void MultiplyPanel(const PanelProduct& product, const Requantization& output) {
  Dispatch(product, output);
}

}  // namespace octet::internal
