// The gradient of a convolution's weights, on oneDNN.
#ifndef OCTET_KERNELS_ONEDNN_CONV_GRADIENT_H_
#define OCTET_KERNELS_ONEDNN_CONV_GRADIENT_H_

#include "graph/ops/window.h"
#include "kernels/format.h"
#include "kernels/kernel.h"

namespace octet::internal {

// All are float32 and dense. Kernel inputs: input, output gradient.
struct ConvWeightGradientSpec {
  Format input;  // Channels-last, like the next.
  Format output_gradient;
  Window window;  // Of 1 to 3 axes.
  int64_t groups = 1;
};

// The kernel writes [O, I / groups, kernel...] in row-major order. It is null if oneDNN does not
// take the spec.
KernelOr MakeOneDnnConvWeightGradient(const ConvWeightGradientSpec& spec);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_CONV_GRADIENT_H_
