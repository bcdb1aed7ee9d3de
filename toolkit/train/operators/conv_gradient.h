// The gradients of a convolution.
#ifndef OCTET_TOOLKIT_TRAIN_OPERATORS_CONV_GRADIENT_H_
#define OCTET_TOOLKIT_TRAIN_OPERATORS_CONV_GRADIENT_H_

#include <memory>

#include "graph/ops/window.h"
#include "kernels/glue/row_ops.h"
#include "kernels/kernel.h"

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

// Null if oneDNN has no more than reference code for the spec.
KernelOr MakeOneDnnConvGradient(const ConvGradientSpec& spec);

// Takes every spec of a weight's gradient. `threads` is the most that the kernel will be run with.
std::unique_ptr<Kernel> MakeWeightGradient(const ConvGradientSpec& spec, const RowOps& ops,
                                           int threads);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OPERATORS_CONV_GRADIENT_H_
