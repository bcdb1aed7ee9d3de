// The sliding window of convolutions and pooling.
#ifndef OCTET_GRAPH_OPS_WINDOW_H_
#define OCTET_GRAPH_OPS_WINDOW_H_

#include "graph/ops/definition.h"

namespace octet::internal {

// Each member has one entry per spatial axis.
struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads_begin;  // With auto_pad and output_shape resolved; negative only if transposed.
  Shape pads_end;    // As declared: ceil_mode or output_padding may reach past it.
  Shape input;
  Shape output;

  int rank() const { return static_cast<int>(kernel.size()); }
};

// Reads strides, dilations, pads, auto_pad and ceil_mode. `input` and `kernel` are spatial extents.
absl::StatusOr<Window> ParseWindow(const Operator& op, const Shape& input, const Shape& kernel);

// The same for ConvTranspose and MaxUnpool, with output_padding and output_shape.
absl::StatusOr<Window> ParseTransposedWindow(const Operator& op, const Shape& input,
                                             const Shape& kernel);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_WINDOW_H_
