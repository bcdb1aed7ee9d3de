// Checks the guarantees of graph.h.
#ifndef OCTET_GRAPH_IR_VERIFIER_H_
#define OCTET_GRAPH_IR_VERIFIER_H_

#include "graph/ir/graph.h"

namespace octet::internal {

// Checks names and their order of definition, the limits of limits.h, and each node's inputs,
// outputs and attributes against its definition. Types and shapes are the shape rules' concern.
absl::Status Verify(const Graph& graph);

// One node's inputs, outputs and attributes against its definition.
absl::Status CheckAgainstDefinition(const Node& node);

// `declared` has the form of OpDefinition::attributes.
absl::Status CheckAttributes(const Operator& op, std::string_view declared);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_IR_VERIFIER_H_
