// Shape rules for inputs of which only a part is known. They assume that the node is valid, but
// check whatever they index with.
#ifndef OCTET_GRAPH_PASSES_PARTIAL_RULES_H_
#define OCTET_GRAPH_PASSES_PARTIAL_RULES_H_

#include <optional>
#include <vector>

#include "graph/passes/known_shapes.h"

namespace octet::internal {

// The first outputs of a node, as many as anything is known about.
std::vector<ValueInfo> InferPartially(const Node& node, const std::vector<ValueInfo>& inputs);

// The elements of the first output, for the operators that exporters build shapes with.
std::optional<PartialValues> InferElements(const Node& node, const std::vector<ValueInfo>& inputs);

// A constant list of axes, each made non-negative, in rising order; absent if it is unknown, or
// not valid for that rank.
std::optional<Shape> KnownAxes(const ValueInfo& axes, int rank);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_PARTIAL_RULES_H_
