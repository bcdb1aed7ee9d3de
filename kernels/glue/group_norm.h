// Instance and group normalization of channels-last images.
#ifndef OCTET_KERNELS_GLUE_GROUP_NORM_H_
#define OCTET_KERNELS_GLUE_GROUP_NORM_H_

#include <memory>
#include <vector>

#include "kernels/glue/row_ops.h"
#include "kernels/kernel.h"

namespace octet::internal {

// output = activation((input - mean) / sqrt(variance + epsilon) * scale[c] + shift[c]), with the
// mean and variance of each image's group of neighbouring channels.
struct GroupNormSpec {
  // Each with its own PixelStride(). They have the same images and channels, and as many pixels.
  Format input;   // float32
  Format output;  // float32 or uint8
  int64_t groups = 1;
  float epsilon = 0;
  std::vector<float> scale;  // One entry per channel.
  std::vector<float> shift;
  Activation activation;
};

std::unique_ptr<Kernel> MakeGroupNorm(GroupNormSpec spec, const RowOps& ops, int threads);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_GROUP_NORM_H_
