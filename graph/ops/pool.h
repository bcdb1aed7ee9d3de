// Pooling.
#ifndef OCTET_GRAPH_OPS_POOL_H_
#define OCTET_GRAPH_OPS_POOL_H_

#include "graph/ops/window.h"

namespace octet::internal {

// The window of a MaxPool, AveragePool, LpPool or one of their global forms over `input`.
absl::StatusOr<Window> ParsePoolWindow(const Operator& op, const Shape& input);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_POOL_H_
