// 3x3 convolutions with a quarter of the multiplications, and still exact.
#ifndef OCTET_KERNELS_INT8_WINOGRAD_H_
#define OCTET_KERNELS_INT8_WINOGRAD_H_

#include <memory>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// For a 3x3 layer with unit steps and no groups. Null if its weights are too large for exact sums.
std::unique_ptr<Kernel> MakeWinogradConv(const ConvSpec& spec, const Target& target,
                                         const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_WINOGRAD_H_
