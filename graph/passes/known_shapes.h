// What is certain about types and shapes before the sizes of the inputs are known.
#ifndef OCTET_GRAPH_PASSES_KNOWN_SHAPES_H_
#define OCTET_GRAPH_PASSES_KNOWN_SHAPES_H_

#include <optional>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "graph/ir/name_numbers.h"

namespace octet::internal {

using PartialValues = std::vector<std::optional<int64_t>>;

struct ValueInfo {
  DType dtype = DType::kUndefined;
  std::optional<Shape> shape;  // Absent if the rank is unknown; -1 is an unknown extent.
  // The elements of a short integer vector or scalar, such as a shape; otherwise absent.
  std::optional<PartialValues> elements;

  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }
  bool IsStatic() const;
};

// One table serves a graph and its subgraphs, since their names differ. It trusts only the shapes
// declared for the outermost inputs, and never fails: what it cannot infer is unknown.
class KnownShapes {
 public:
  KnownShapes() = default;
  // Infers the whole of an outermost graph.
  explicit KnownShapes(const Graph& graph);

  // The steps of that, for a pass that infers as it goes. A node's subgraphs come before it.
  void AddInputs(const Graph& graph, bool outermost);
  void AddOutputs(const Graph& graph, const Node& node);

  // `graph` is the one that reads the value.
  ValueInfo Of(const Graph& graph, const std::string& value) const;

 private:
  void AddGraph(const Graph& graph, bool outermost);
  std::vector<ValueInfo> InferBranches(const Node& node) const;

  NameMap<ValueInfo> values_;
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_KNOWN_SHAPES_H_
