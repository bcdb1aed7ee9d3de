// The driver of the passes that look at one node at a time.
#ifndef OCTET_GRAPH_PASSES_REWRITER_H_
#define OCTET_GRAPH_PASSES_REWRITER_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/builder.h"
#include "graph/ir/index.h"
#include "graph/passes/known_shapes.h"
#include "graph/passes/renaming.h"

namespace octet::internal {

// What the passes share while they work on one model.
struct PassContext {
  explicit PassContext(const Graph& outermost) : names(outermost) {}

  NamePool names;
  KnownShapes shapes;  // Stays true through the passes: a value never changes its type or shape.
};

// A pass edits one graph, not its subgraphs, and returns whether it changed anything.
using Pass = std::function<bool(Graph& graph, PassContext& context)>;

// Runs a pass on the subgraphs, innermost first, and then on the graph.
bool RunEverywhere(Graph& graph, PassContext& context, const Pass& pass);

// A rule redefines the node it is given, in terms of values that exist before it, so that the
// node's outputs stay the same. Other readers and graph outputs are then safe whatever it matched,
// and the nodes that it leaves unread are removed as dead code.
class Rewriter {
 public:
  using Rule = std::function<bool(Rewriter&, Node&)>;

  // Applies `rule` to each node in order. Later nodes see the edits, but not the added nodes.
  static bool Run(Graph& graph, PassContext& context, const Rule& rule);

  const GraphIndex& index() const;
  const Node* Producer(const std::string& value, std::string_view type = "") const;
  // The producer of a value that nothing but one node reads.
  const Node* SoleProducer(const std::string& value, std::string_view type = "") const;
  ValueInfo Info(const std::string& value) const { return context_.shapes.Of(graph_, value); }
  const Tensor* Constant(const std::string& value) const { return graph_.Constant(value); }
  // Null unless it is a float32 constant.
  const Tensor* Floats(const std::string& value) const;
  // A float32 constant of one element, also behind a DequantizeLinear.
  std::optional<float> Scalar(const std::string& value) const;
  // The same for an operand of a binary node, if broadcasting it adds no axis to the other.
  std::optional<float> ScalarOperand(const Node& node, size_t operand) const;

  // Each returns the name of the new value. A new node goes before the current one.
  std::string Add(Operator op, std::vector<std::string> inputs);
  // The same, for a node that does the work of `node` and therefore takes its name and origins.
  std::string AddInPlaceOf(Node& node, Operator op, std::vector<std::string> inputs);
  std::string AddConstant(Tensor value);
  // Gives an input of `reader` a new value: in place if no other node reads the constant, which
  // keeps its name and frees its memory at once.
  void SetConstantInput(const Node& reader, size_t input, Tensor value);

  Node& Mutable(const Node& node) { return graph_.nodes[&node - graph_.nodes.data()]; }
  // Redefines `node`, and records that the `parts` were merged into it. Returns true.
  bool Replace(Node& node, Operator op, std::vector<std::string> inputs,
               const std::vector<const Node*>& parts = {});
  // Gives `node` the name of `part`, which is about to be merged into it.
  void TakeName(Node& node, const Node& part) { std::swap(node.name, Mutable(part).name); }
  // Makes the readers of the node's first outputs read `values` instead. Returns whether that
  // changes anything. The index does not count these new readers.
  bool Forward(Node& node, std::vector<std::string> values);

 private:
  Rewriter(Graph& graph, PassContext& context) : graph_(graph), context_(context) {}
  void InsertAddedNodes();

  Graph& graph_;
  PassContext& context_;
  mutable std::optional<GraphIndex> index_;  // Many passes find nothing to look up.
  Renames forwarded_;
  size_t position_ = 0;
  Graph added_;
  std::vector<size_t> added_positions_;
};

// Rewriter::Run on the subgraphs and the graph.
bool RewriteEverywhere(Graph& graph, PassContext& context, const Rewriter::Rule& rule);

// Equal for operators of the same type and attributes. Subgraphs count by address.
std::string Fingerprint(const Operator& op);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_REWRITER_H_
