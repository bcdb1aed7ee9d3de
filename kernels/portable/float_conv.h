// Float convolutions and linear layers for any CPU.
#ifndef OCTET_KERNELS_PORTABLE_FLOAT_CONV_H_
#define OCTET_KERNELS_PORTABLE_FLOAT_CONV_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Takes every float spec that ends with its bias and writes float32.
KernelOr MakePortableFloatConv(const ConvSpec& spec, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_FLOAT_CONV_H_
