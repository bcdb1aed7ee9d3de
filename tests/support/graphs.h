// Graphs written in ONNX's text syntax.
#ifndef OCTET_TESTS_SUPPORT_GRAPHS_H_
#define OCTET_TESTS_SUPPORT_GRAPHS_H_

#include <string>

#include "graph/ir/graph.h"

namespace octet::internal {

// Imports a model written as OnnxFromText takes it. Throws on any error.
Graph ParseGraph(const std::string& text, int opset = 21);

// The operator types of the graph's own nodes, in order: "Conv Relu".
std::string OperatorTypes(const Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_TESTS_SUPPORT_GRAPHS_H_
