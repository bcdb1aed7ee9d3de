// Sampling an image at a grid of points.
#ifndef OCTET_GRAPH_OPS_GRID_H_
#define OCTET_GRAPH_OPS_GRID_H_

#include "graph/ops/definition.h"

namespace octet::internal {

struct GridSampling {
  enum Mode { kLinear, kNearest, kCubic };
  enum Padding { kZeros, kBorder, kReflection };

  Mode mode = kLinear;
  Padding padding = kZeros;
  bool align_corners = false;
};

absl::StatusOr<GridSampling> ParseGridSampling(const Operator& op);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_GRID_H_
