// Models in float16 and bfloat16 compute in float32.
#ifndef OCTET_GRAPH_PASSES_WIDEN_FLOATS_H_
#define OCTET_GRAPH_PASSES_WIDEN_FLOATS_H_

#include "graph/ir/builder.h"

namespace octet::internal {

// Turns 16-bit float values into float32, in subgraphs too. The graph's inputs and outputs keep
// their types, behind a Cast. A 16-bit value that only Cast nodes read stays as it is: that is how
// a model asks for rounding, and how bf16 layers are written.
absl::Status WidenFloats(Graph& graph, NamePool& names);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_WIDEN_FLOATS_H_
