// Exact int8 convolutions and linear layers, with the same bits on every target.
#ifndef OCTET_KERNELS_INT8_CONV_H_
#define OCTET_KERNELS_INT8_CONV_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Takes int8 layers with constant weights if the CPU has AVX2, except for a few odd geometries.
KernelOr MakeInt8Conv(const ConvSpec& spec, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_CONV_H_
