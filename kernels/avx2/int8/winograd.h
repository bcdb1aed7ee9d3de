// 3x3 convolutions with a quarter of the multiplications, and still exact.
#ifndef OCTET_KERNELS_AVX2_INT8_WINOGRAD_H_
#define OCTET_KERNELS_AVX2_INT8_WINOGRAD_H_

#include <memory>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// For a layer that SuitsWinograd. Null if its weights are too large for exact sums.
std::unique_ptr<Kernel> MakeWinogradConv(const ConvSpec& spec, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_WINOGRAD_H_
