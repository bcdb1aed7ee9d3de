// From the operators of graph/ops/blocked.h to standard ONNX.
#ifndef OCTET_GRAPH_ONNX_BLOCKED_EXPORT_H_
#define OCTET_GRAPH_ONNX_BLOCKED_EXPORT_H_

#include "graph/ir/builder.h"
#include "graph/passes/known_shapes.h"

namespace octet::internal {

// Writes them in the forms that other runtimes keep packed, and that import recognizes: a blocked
// DequantizeLinear straight into MatMul, and for an 8-bit table, Gathers before it. Each matrix is
// stored once. The graph may then have constants with the types of nibbles.h.
absl::Status ExportBlockedWeights(Graph& graph, const KnownShapes& shapes, NamePool& names);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_BLOCKED_EXPORT_H_
