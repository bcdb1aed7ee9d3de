// Convolutions.
#ifndef OCTET_GRAPH_OPS_CONV_H_
#define OCTET_GRAPH_OPS_CONV_H_

#include "graph/ops/window.h"

namespace octet::internal {

// The window of a Conv, ConvTranspose, ConvInteger or DeformConv, after checking that the shapes of
// input 0, the weight and `group` agree.
absl::StatusOr<Window> ParseConvWindow(const Operator& op, Inputs inputs);

// The window of a Col2Im: `input` is the image, and `output` counts the blocks.
absl::StatusOr<Window> ParseCol2ImWindow(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_CONV_H_
