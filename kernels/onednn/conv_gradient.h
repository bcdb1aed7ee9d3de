// The gradients of a convolution, on oneDNN's backward primitives.
#ifndef OCTET_KERNELS_ONEDNN_CONV_GRADIENT_H_
#define OCTET_KERNELS_ONEDNN_CONV_GRADIENT_H_

#include "kernels/conv_gradient_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Null if oneDNN has no more than reference code for the spec.
KernelOr MakeOneDnnConvGradient(const ConvGradientSpec& spec);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_CONV_GRADIENT_H_
