// Int8 convolutions and linear layers for any CPU.
#ifndef OCTET_KERNELS_PORTABLE_INT8_CONV_H_
#define OCTET_KERNELS_PORTABLE_INT8_CONV_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Takes every int8 spec, and sums exactly whatever the weights are.
KernelOr MakePortableInt8Conv(const ConvSpec& spec, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_INT8_CONV_H_
