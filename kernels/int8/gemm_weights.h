// Weights packed for Int8Loops::multiply.
#ifndef OCTET_KERNELS_INT8_GEMM_WEIGHTS_H_
#define OCTET_KERNELS_INT8_GEMM_WEIGHTS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/micro/target.h"

namespace octet::internal {

struct GemmWeights {
  Summation summation;  // The target's fastest that is exact for these weights.
  int64_t steps;        // Through the depth, which is ordered [tap][input channel].
  int64_t panel_bytes;
  Tensor panels;
  std::vector<int32_t> sums;  // Of each channel's weights, in whole panels.

  const uint8_t* Panel(int64_t panel) const { return panels.data<uint8_t>() + panel * panel_bytes; }
};

// Packs the given taps of the kernel, or finds them in the cache.
std::shared_ptr<const GemmWeights> PackForGemm(const ConvSpec& spec, const Target& target,
                                               const std::vector<int64_t>& taps,
                                               WeightCache& cache);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_GEMM_WEIGHTS_H_
