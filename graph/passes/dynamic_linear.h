// DynamicLinear in standard operators.
#ifndef OCTET_GRAPH_PASSES_DYNAMIC_LINEAR_H_
#define OCTET_GRAPH_PASSES_DYNAMIC_LINEAR_H_

#include "graph/ir/builder.h"

namespace octet::internal {

// Adds the nodes that compute a DynamicLinear, all but the last, which `node` becomes. The weights
// and their zero point must be constants. RecognizeDynamicLinear undoes it exactly.
absl::Status ExpandDynamicLinear(GraphBuilder& builder, Node& node);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_DYNAMIC_LINEAR_H_
