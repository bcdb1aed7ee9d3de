// Preparing the IR for runtimes that know ONNX's opset 21.
#ifndef OCTET_GRAPH_ONNX_DOWNGRADE_H_
#define OCTET_GRAPH_ONNX_DOWNGRADE_H_

#include "graph/ir/graph.h"

namespace octet::internal {

// Writes newer and internal operators with those of opset 21 where that can be done, and gives the
// graph the structure that ONNX demands. Returns the opset that the result needs.
absl::StatusOr<int> DowngradeForExport(Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_DOWNGRADE_H_
