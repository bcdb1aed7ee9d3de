// The gradients of a convolution.
#ifndef OCTET_KERNELS_CONV_GRADIENT_SPEC_H_
#define OCTET_KERNELS_CONV_GRADIENT_SPEC_H_

#include "graph/ops/window.h"

namespace octet::internal {

// Of the forward convolution, with 1 to 3 spatial axes. All operands are float32 and dense: images
// channels-last, and weights row-major.
struct ConvGradientSpec {
  // The kernel's inputs are then the input and the output's gradient. For the input's gradient
  // they are the output's gradient and the weights.
  bool of_weights = false;
  Shape input;
  Shape weights;
  Shape output;
  Window window;
  int64_t groups = 1;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_CONV_GRADIENT_SPEC_H_
