// A graph as text, for people and for tests.
#ifndef OCTET_GRAPH_IR_PRINTER_H_
#define OCTET_GRAPH_IR_PRINTER_H_

#include <string>

#include "graph/ir/graph.h"

namespace octet::internal {

// "y = Conv<group=2>(x, w:float32[8,4,3,3])". A constant of a few elements shows its values.
std::string ToString(const Graph& graph, const Node& node);

// The inputs and outputs, then one line per node, with subgraphs indented.
std::string ToString(const Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_IR_PRINTER_H_
