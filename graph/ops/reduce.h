// The Reduce operators, ArgMax and ArgMin.
#ifndef OCTET_GRAPH_OPS_REDUCE_H_
#define OCTET_GRAPH_OPS_REDUCE_H_

#include "graph/ops/definition.h"

namespace octet::internal {

// The reduced axes, in rising order. With none, each element is a group of its own.
absl::StatusOr<Shape> ParseReduceAxes(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_REDUCE_H_
