// Weights packed for MultiplyPanel.
#ifndef OCTET_KERNELS_AVX2_INT8_GEMM_WEIGHTS_H_
#define OCTET_KERNELS_AVX2_INT8_GEMM_WEIGHTS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/avx2/int8/gemm.h"
#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

struct GemmWeights {
  Summation summation;        // The fastest that is exact for these weights.
  int64_t steps;              // Through the depth, which is ordered [tap][input channel].
  Tensor panels;              // [panel][step][kStepWeightBytes]
  std::vector<int32_t> sums;  // Of each channel's weights: [panel][kPanel].

  const uint8_t* Panel(int64_t panel) const {
    return panels.data<uint8_t>() + panel * steps * kStepWeightBytes;
  }
};

// Packs the given taps of the kernel, or finds them in the cache.
std::shared_ptr<const GemmWeights> PackForGemm(const ConvSpec& spec,
                                               const std::vector<int64_t>& taps,
                                               WeightCache& cache);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_GEMM_WEIGHTS_H_
