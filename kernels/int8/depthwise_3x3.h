// Depthwise 3x3 convolutions whose weights allow 16-bit partial sums.
#ifndef OCTET_KERNELS_INT8_DEPTHWISE_3X3_H_
#define OCTET_KERNELS_INT8_DEPTHWISE_3X3_H_

#include <memory>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// For a 2-D depthwise layer. Null unless the target has such a loop, the kernel is 3x3 with safe
// groups of size 4, and the output is at least four pixels wide at a stride of 1 or 2.
std::unique_ptr<Kernel> MakeDepthwise3x3(const ConvSpec& spec, const Target& target,
                                         const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_DEPTHWISE_3X3_H_
