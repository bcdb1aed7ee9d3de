// Adding nodes and constants under names that clash with nothing.
#ifndef OCTET_GRAPH_IR_BUILDER_H_
#define OCTET_GRAPH_IR_BUILDER_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "graph/ir/name_numbers.h"

namespace octet::internal {

// Hands out deterministic names. Make it from the outermost graph, and share it with subgraphs.
class NamePool {
 public:
  NamePool() = default;
  explicit NamePool(const Graph& graph);

  // `wanted` if it is free, otherwise `wanted` with a number.
  std::string Take(const std::string& wanted);

 private:
  NameNumbers taken_;
  NameMap<int> next_number_;
};

// Appends to a graph. To rewrite one, move its nodes out and append them again, edited.
class GraphBuilder {
 public:
  GraphBuilder(Graph& graph, NamePool& names) : graph_(graph), names_(names) {}

  Graph& graph() { return graph_; }
  NamePool& names() { return names_; }

  // Returns the constant's name.
  std::string Constant(const std::string& hint, Tensor value);

  // Adds a node with one output, named after `hint` or else the operator, and returns that output.
  std::string Add(Operator op, std::vector<std::string> inputs, const std::string& hint = "");

  // Adds a node that writes the given values. The reference lasts until the next node is added.
  Node& AddWriting(Operator op, std::vector<std::string> inputs, std::vector<std::string> outputs);

 private:
  Graph& graph_;
  NamePool& names_;
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_IR_BUILDER_H_
