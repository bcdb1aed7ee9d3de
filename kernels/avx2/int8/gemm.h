// The inner kernel: rows of activations times one panel of weights.
#ifndef OCTET_KERNELS_AVX2_INT8_GEMM_H_
#define OCTET_KERNELS_AVX2_INT8_GEMM_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/avx2/int8/epilogue.h"

namespace octet::internal {

// How products are added, fastest first. All are exact for the weights that they are chosen for.
enum class Summation {
  kQuads,  // uint8 x int8; four products in 16 bits. For weights with safe groups of 4.
  kPairs,  // uint8 x int8; two products in 16 bits. For weights with safe groups of 2.
  kWide,   // int16 x int16, for any weights.
};

// Calls a function template with the summation as its argument.
template <typename Function>
void WithSummation(Summation summation, const Function& function) {
  switch (summation) {
    case Summation::kQuads:
      return function.template operator()<Summation::kQuads>();
    case Summation::kPairs:
      return function.template operator()<Summation::kPairs>();
    case Summation::kWide:
      return function.template operator()<Summation::kWide>();
  }
}

// A step takes 8 bytes of each row, and the panel's weights for them: [2][kPanel][4 bytes].
inline constexpr int kStepRowBytes = 8;
inline constexpr int kStepWeightBytes = 128;

struct PanelProduct {
  Summation summation;
  const uint8_t* rows;
  int64_t row_stride;  // In bytes.
  int64_t row_count;
  const uint8_t* weights;
  int64_t steps;
  int channels;            // Up to kPanel.
  const int32_t* initial;  // The kPanel values at which each row's sums start.
  // Weights of the same size, needed next, which are fetched into the cache meanwhile.
  const uint8_t* upcoming;
};

// How far `upcoming` moves with each step, so that the prefetches spread evenly over all tiles.
inline int64_t PrefetchStep(int64_t tiles) {
  const auto count = static_cast<uint32_t>(std::max<int64_t>(1, tiles));
  return std::min(64U, (kStepWeightBytes + count - 1) / count);
}

// Writes kPanel entries for each row.
void MultiplyPanel(const PanelProduct& product, int32_t* sums);
void MultiplyPanel(const PanelProduct& product, const Requantization& output);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_GEMM_H_
