// Resize, as a weighted sum along each axis in turn.
#ifndef OCTET_GRAPH_OPS_RESIZE_H_
#define OCTET_GRAPH_OPS_RESIZE_H_

#include <cstdint>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// Output coordinate i is the sum over t in [i width, (i + 1) width) of weight[t] input[index[t]].
struct ResizeTaps {
  int width = 1;               // 1 for nearest and for untouched axes, 2 for plain linear.
  std::vector<int64_t> index;  // Clamped into the input.
  std::vector<float> weight;
  // The coordinates that tf_crop_and_resize sets to extrapolation_value instead.
  std::vector<int64_t> outside;
};

// One for each axis of the input.
absl::StatusOr<std::vector<ResizeTaps>> ParseResizeTaps(const Operator& op, Inputs inputs);

// The weight of a sample at `distance` in cubic convolution with the coefficient `a`.
float CubicWeight(float distance, float a);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_RESIZE_H_
