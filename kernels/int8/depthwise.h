// Depthwise convolutions, exact for any weights.
#ifndef OCTET_KERNELS_INT8_DEPTHWISE_H_
#define OCTET_KERNELS_INT8_DEPTHWISE_H_

#include <memory>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// For a 2-D layer, also a transposed one. Null if its window spans too much to be buffered.
std::unique_ptr<Kernel> MakeDepthwiseConv(const ConvSpec& spec, const Target& target,
                                          const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_DEPTHWISE_H_
