// The table of each operator family, defined in the file of that name.
#ifndef OCTET_GRAPH_OPS_FAMILIES_H_
#define OCTET_GRAPH_OPS_FAMILIES_H_

#include <span>

#include "graph/ops/definition.h"

namespace octet::internal {

using Definitions = std::span<const OpDefinition>;

Definitions AttentionDefinitions();
Definitions BinaryDefinitions();
Definitions BlockedDefinitions();
Definitions CastDefinitions();
Definitions ControlFlowDefinitions();
Definitions ConvDefinitions();
Definitions CumulativeDefinitions();
Definitions DetectionDefinitions();
Definitions EinsumDefinitions();
Definitions ExpandDefinitions();
Definitions GatherDefinitions();
Definitions GridDefinitions();
Definitions LossDefinitions();
Definitions MatMulDefinitions();
Definitions NgramDefinitions();
Definitions NormalizationDefinitions();
Definitions PadDefinitions();
Definitions PatternDefinitions();
Definitions PoolDefinitions();
Definitions QLinearDefinitions();
Definitions QuantizeLinearDefinitions();
Definitions RandomDefinitions();
Definitions RecurrentDefinitions();
Definitions ReduceDefinitions();
Definitions ReshapeDefinitions();
Definitions ResizeDefinitions();
Definitions SearchDefinitions();
Definitions SignalDefinitions();
Definitions SliceDefinitions();
Definitions TransposeDefinitions();
Definitions UnaryDefinitions();

// For a library above this one, while it is being loaded.
void AddDefinitions(Definitions family);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_FAMILIES_H_
