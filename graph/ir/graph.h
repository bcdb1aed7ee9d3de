// The graph IR. It is ONNX's, with these guarantees:
//  - Nodes are in topological order, and every operator has the meaning of the newest opset.
//  - Node names and value names are each unique across a graph and all its subgraphs.
//  - Constants are immutable, so copies of a graph share them. A subgraph holds its own.
//  - A subgraph may read other values of the graphs around it, by name.
#ifndef OCTET_GRAPH_IR_GRAPH_H_
#define OCTET_GRAPH_IR_GRAPH_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// A graph input or output as declared.
struct Port {
  std::string name;
  DType dtype = DType::kUndefined;  // Undefined only in a subgraph.
  std::optional<Shape> shape;       // Absent if the rank is unknown; -1 is a dynamic extent.
  std::vector<std::string> dimension_names;  // Empty, or one per axis ("" if unnamed).
};

struct Node {
  std::string name;
  Operator op;
  std::vector<std::string> inputs;   // "" is an omitted optional input.
  std::vector<std::string> outputs;  // "" is an unused optional output.
  std::vector<std::string> origins;  // Other nodes of the source file that were merged into it.

  Node() = default;
  Node(std::string name, Operator op, std::vector<std::string> inputs,
       std::vector<std::string> outputs);
  Node(const Node&);
  Node(Node&&) noexcept;
  Node& operator=(const Node&);
  Node& operator=(Node&&) noexcept;
  ~Node();

  bool Is(std::string_view type) const { return op.type == type; }
  // "" past the end.
  const std::string& input(size_t index) const;
  const std::string& output() const { return outputs.front(); }
  // Records that `other` became part of this node.
  void Absorb(const Node& other);
};

struct Graph {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Node> nodes;
  std::map<std::string, Tensor, std::less<>> constants;
  std::map<std::string, std::string> metadata;

  Graph() = default;
  Graph(const Graph&);
  Graph(Graph&&) noexcept;
  Graph& operator=(const Graph&);
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  // Null if the value is not a constant.
  const Tensor* Constant(std::string_view value) const;
};

// "node 'conv1' (Conv)", for messages.
std::string Describe(const Node& node);

// "float32[batch,3,?,?]"
std::string Describe(const Port& port);

// The values that a subgraph reads from the graphs around it, in order of first use.
std::vector<std::string> CapturedValues(const Graph& subgraph);

// A node's inputs, less the omitted ones, and what its subgraphs capture.
std::vector<std::string> ValuesRead(const Node& node);

// A node's inputs as AsActivation takes them: constants, and rankless placeholders for the rest.
std::vector<Tensor> ConstantInputs(const Graph& graph, const Node& node);

// Calls `visit` on the graph, then on its subgraphs at every depth.
void ForEachGraph(const Graph& graph, const std::function<void(const Graph&)>& visit);

// Calls `edit` on a copy of each subgraph, innermost first, puts the copy in its place, and last
// calls `edit` on the graph itself.
absl::Status EditEachGraph(Graph& graph, const std::function<absl::Status(Graph&)>& edit);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_IR_GRAPH_H_
