// Writing the IR as standard ONNX. The same graph gives the same bytes.
#ifndef OCTET_GRAPH_ONNX_EXPORT_H_
#define OCTET_GRAPH_ONNX_EXPORT_H_

#include <string>

#include "graph/ir/graph.h"

namespace octet::internal {

// Writes the file whole or not at all. Weights of more than `max_inline_bytes` in all go to
// "PATH.data"; the default leaves room for the nodes within protobuf's 2 GiB.
absl::Status ExportModelFile(const Graph& graph, const std::string& path,
                             size_t max_inline_bytes = 2'000'000'000);

absl::StatusOr<std::string> ExportModel(const Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_EXPORT_H_
