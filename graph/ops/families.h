// The table of each operator family, defined in the file of that name.
#ifndef OCTET_GRAPH_OPS_FAMILIES_H_
#define OCTET_GRAPH_OPS_FAMILIES_H_

#include <span>

#include "graph/ops/definition.h"

namespace octet::internal {

using Definitions = std::span<const OpDefinition>;

Definitions ControlFlowDefinitions();
Definitions ConvDefinitions();
Definitions MatMulDefinitions();
Definitions NormalizationDefinitions();
Definitions PoolDefinitions();
Definitions ResizeDefinitions();

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_FAMILIES_H_
