// Resize, as a weighted sum along each axis in turn.
#ifndef OCTET_GRAPH_OPS_RESIZE_H_
#define OCTET_GRAPH_OPS_RESIZE_H_

#include <cmath>
#include <cstdint>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// Output coordinate i is the sum over t in [i width, (i + 1) width) of weight[t] input[index[t]].
template <typename Real>
struct ResizeTapsOf {
  int width = 1;               // 1 for nearest and for untouched axes, 2 for plain linear.
  std::vector<int64_t> index;  // Clamped into the input.
  std::vector<Real> weight;
  // The coordinates that tf_crop_and_resize sets to extrapolation_value instead.
  std::vector<int64_t> outside;
};

using ResizeTaps = ResizeTapsOf<float>;

// One for each axis of the input. Real is float or double.
template <typename Real = float>
absl::StatusOr<std::vector<ResizeTapsOf<Real>>> ParseResizeTaps(const Operator& op, Inputs inputs);

// The weight of a sample at `distance` in cubic convolution with the coefficient `a`.
template <typename Real>
Real CubicWeight(Real distance, Real a) {
  const Real x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_RESIZE_H_
