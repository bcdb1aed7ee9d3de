#include "kernels/avx2/int8/gemm_512.h"

#include <algorithm>
#include <cstring>

#include "kernels/avx2/int8/vectors.h"

namespace octet::internal {
namespace {

constexpr int kTileRows = 8;

OCTET_AVX512_BEGIN

OCTET_INLINE __m512i Broadcast(const uint8_t* four_bytes) {
  int32_t bytes = 0;
  std::memcpy(&bytes, four_bytes, sizeof(bytes));
  return _mm512_set1_epi32(bytes);
}

// One step's products of one row.
template <Summation kSummation>
OCTET_INLINE __m512i Products(const uint8_t* row, __m512i first_weights, __m512i second_weights) {
  const __m512i first = Broadcast(row);
  const __m512i second = Broadcast(row + kStepRowBytes / 2);
  if constexpr (kSummation == Summation::kWide) {
    return _mm512_add_epi32(_mm512_madd_epi16(first, first_weights),
                            _mm512_madd_epi16(second, second_weights));
  }
  const __m512i ones = _mm512_set1_epi16(1);
  const __m512i a = _mm512_maddubs_epi16(first, first_weights);
  const __m512i b = _mm512_maddubs_epi16(second, second_weights);
  if constexpr (kSummation == Summation::kQuads) {
    return _mm512_madd_epi16(_mm512_add_epi16(a, b), ones);
  }
  return _mm512_add_epi32(_mm512_madd_epi16(a, ones), _mm512_madd_epi16(b, ones));
}

template <int kRows>
OCTET_INLINE void Put(const __m512i (&tile)[kRows], int64_t row, int32_t* sums) {
  OCTET_UNROLL
  for (int i = 0; i < kRows; ++i) _mm512_storeu_si512(sums + (row + i) * kPanel, tile[i]);
}

template <int kRows>
OCTET_INLINE void Put(const __m512i (&tile)[kRows], int64_t row, const Requantization& to) {
  const __m512 scale = _mm512_loadu_ps(to.scales);
  const __m512 shift = _mm512_loadu_ps(to.shifts);
  __m512i levels[std::max(kRows, 4)] = {};
  OCTET_UNROLL
  for (int i = 0; i < kRows; ++i) {
    levels[i] = _mm512_cvtps_epi32(_mm512_fmadd_ps(_mm512_cvtepi32_ps(tile[i]), scale, shift));
  }
  // Packing four rows leaves a quarter of each in every 128-bit lane.
  const __m512i row_order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const int64_t stride = to.stride;
  uint8_t* output = to.output + row * stride;
  OCTET_UNROLL
  for (int i = 0; i < kRows; i += 4, output += 4 * stride) {
    const __m512i bytes = _mm512_permutexvar_epi32(
        row_order, _mm512_packus_epi16(_mm512_packs_epi32(levels[i], levels[i + 1]),
                                       _mm512_packs_epi32(levels[i + 2], levels[i + 3])));
    Store16Bytes(output, _mm512_castsi512_si128(bytes));
    if constexpr (kRows > 1) {
      Store16Bytes(output + stride, _mm512_extracti32x4_epi32(bytes, 1));
      Store16Bytes(output + 2 * stride, _mm512_extracti32x4_epi32(bytes, 2));
      Store16Bytes(output + 3 * stride, _mm512_extracti32x4_epi32(bytes, 3));
    }
  }
}

// Multiplies tiles of kRows rows from `row` on while that many are left, and returns the next row.
template <Summation kSummation, int kRows, typename Destination>
OCTET_INLINE int64_t MultiplyTiles(PanelProduct& p, int64_t row, int64_t prefetch_step,
                                   const Destination& destination) {
  const uint8_t* const end = p.weights + p.steps * kStepWeightBytes;
  for (; row + kRows <= p.row_count; row += kRows) {
    __m512i tile[kRows];
    OCTET_UNROLL
    for (__m512i& sums : tile) sums = _mm512_loadu_si512(p.initial);
    const uint8_t* rows = p.rows + row * p.row_stride;
    const uint8_t* step = p.weights;
    do {
      __builtin_prefetch(p.upcoming, 0, 2);
      p.upcoming += prefetch_step;
      const __m512i first = _mm512_loadu_si512(step);
      const __m512i second = _mm512_loadu_si512(step + kStepWeightBytes / 2);
      OCTET_UNROLL
      for (int i = 0; i < kRows; ++i) {
        // As an intrinsic, this makes GCC copy each sum to another register and back.
        asm("vpaddd %1, %0, %0"
            : "+v"(tile[i])
            : "v"(Products<kSummation>(rows + i * p.row_stride, first, second)));
      }
      rows += kStepRowBytes;
      // Keeps GCC to one moving pointer for all rows.
      asm("" : "+r"(rows));
      step += kStepWeightBytes;
    } while (step != end);
    Put(tile, row, destination);
  }
  return row;
}

template <Summation kSummation, typename Destination>
void MultiplyRows(const PanelProduct& product, const Destination& destination) {
  PanelProduct p = product;
  const int64_t prefetch_step = PrefetchStep(p.row_count / kTileRows);
  int64_t row = MultiplyTiles<kSummation, kTileRows>(p, 0, prefetch_step, destination);
  row = MultiplyTiles<kSummation, 4>(p, row, prefetch_step, destination);
  MultiplyTiles<kSummation, 1>(p, row, 0, destination);
}

OCTET_AVX512_END

template <typename Destination>
void Dispatch(const PanelProduct& product, const Destination& destination) {
  WithSummation(product.summation,
                [&]<Summation kSummation>() { MultiplyRows<kSummation>(product, destination); });
}

}  // namespace

void MultiplyPanel512(const PanelProduct& product, int32_t* sums) { Dispatch(product, sums); }

void MultiplyPanel512(const PanelProduct& product, const Requantization& output) {
  Dispatch(product, output);
}

}  // namespace octet::internal
