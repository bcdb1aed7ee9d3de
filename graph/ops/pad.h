// Pad and CenterCropPad.
#ifndef OCTET_GRAPH_OPS_PAD_H_
#define OCTET_GRAPH_OPS_PAD_H_

#include "graph/ops/definition.h"

namespace octet::internal {

// Elements added before and after each axis of the input. A negative count removes elements.
struct Padding {
  Shape begin, end;
};

absl::StatusOr<Padding> ParsePadding(Inputs inputs);
absl::StatusOr<Padding> ParseCenterCropPad(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_PAD_H_
