// Operators that change or report a shape and leave the elements in their order.
#ifndef OCTET_GRAPH_OPS_RESHAPE_H_
#define OCTET_GRAPH_OPS_RESHAPE_H_

#include "graph/ops/operator.h"

namespace octet::internal {

// The extents that a Shape operator gives for a tensor of `shape`.
Shape ReportedExtents(const Operator& op, const Shape& shape);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_RESHAPE_H_
