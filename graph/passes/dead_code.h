// Removing what no output depends on.
#ifndef OCTET_GRAPH_PASSES_DEAD_CODE_H_
#define OCTET_GRAPH_PASSES_DEAD_CODE_H_

#include "graph/ir/graph.h"

namespace octet::internal {

// Removes nodes and constants from this graph, not from its subgraphs. Returns whether it did.
bool RemoveDeadCode(Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_DEAD_CODE_H_
