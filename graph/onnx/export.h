// Writing the IR as standard ONNX. The same graph gives the same bytes.
#ifndef OCTET_GRAPH_ONNX_EXPORT_H_
#define OCTET_GRAPH_ONNX_EXPORT_H_

#include <string>

#include "graph/ir/graph.h"

namespace octet::internal {

// Writes the file whole or not at all. Past protobuf's 2 GB, the weights go to a file beside it.
absl::Status ExportModelFile(const Graph& graph, const std::string& path);

absl::StatusOr<std::string> ExportModel(const Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_EXPORT_H_
