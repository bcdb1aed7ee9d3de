// The inner kernel: rows of activations times one panel of weights.
#ifndef OCTET_KERNELS_AVX2_INT8_GEMM_H_
#define OCTET_KERNELS_AVX2_INT8_GEMM_H_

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

// Writes kPanel entries for each row.
void MultiplyPanel(const PanelProduct& product, int32_t* sums);
void MultiplyPanel(const PanelProduct& product, const Requantization& output);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_GEMM_H_
