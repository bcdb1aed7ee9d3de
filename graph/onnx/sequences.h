// Rewriting the sequences inside a model as tensors, since the IR has no other values.
#ifndef OCTET_GRAPH_ONNX_SEQUENCES_H_
#define OCTET_GRAPH_ONNX_SEQUENCES_H_

#include <string_view>

#include "graph/ir/builder.h"

namespace octet::internal {

bool IsSequenceOperator(std::string_view type);

// Replaces the sequence operators of a graph that is upgraded but not yet verified.
absl::Status LowerSequences(Graph& graph, NamePool& names);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_SEQUENCES_H_
