#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "graph/ops/transpose.h"
#include "graph/passes/partial_rules.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

Operator TransposeBy(const Shape& order) { return {"Transpose", {{"perm", order}}}; }

// Empty unless the node is a Transpose with a valid, explicit permutation.
Shape OrderOf(const Node* node) {
  if (node == nullptr || !node->Is("Transpose")) return {};
  return ParsePermutation(node->op, static_cast<int>(node->op.Ints("perm").size()))
      .value_or(Shape());
}

// How many of a node's first inputs a Transpose can be taken out of; the rest are parameters.
size_t CountDataInputs(const Graph& graph, const Node& node) {
  if (node.outputs.size() != 1) return 0;
  if (node.Is("QuantizeLinear") || node.Is("DequantizeLinear")) {
    const Tensor* scale = graph.Constant(node.input(1));
    return scale != nullptr && scale->size() == 1 && node.op.Int("block_size") == 0 ? 1 : 0;
  }
  if (node.Is("Pad"))
    return graph.Constant(node.input(1)) != nullptr && node.input(3).empty() ? 1 : 0;
  if (node.Is("Clip") || node.Is("Unsqueeze")) return 1;
  const uint32_t traits = FindDefinition(node.op.type)->traits;
  const bool elementwise =
      (traits & OpDefinition::kElementwise) != 0 && (traits & OpDefinition::kRandom) == 0;
  return elementwise || node.Is("Concat") || node.Is("PRelu") ? node.inputs.size() : 0;
}

class TransposeSinker {
 public:
  explicit TransposeSinker(const Graph& graph) : graph_(graph) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const size_t count = node->Is("Transpose") ? 1
                           : leads_to_transpose_.contains(node->output())
                               ? CountDataInputs(graph, *node)
                               : 0;
      leads_to_transpose_.insert(node->inputs.begin(),
                                 node->inputs.begin() + static_cast<ptrdiff_t>(count));
    }
  }

  bool Visit(Rewriter& r, Node& node) {
    if (node.Is("Conv") || node.Is("ConvTranspose")) follows_conv_.insert(node.output());
    return node.Is("Transpose") ? Merge(r, node) : Sink(r, node);
  }

 private:
  static bool Merge(Rewriter& r, Node& node) {
    Shape order = OrderOf(&node);
    if (order.empty()) return false;
    std::string source = node.input(0);
    const Node* earlier = r.Producer(source);
    const bool merges = OrderOf(earlier).size() == order.size();
    if (merges) {
      order = Permute(OrderOf(earlier), order);
      source = earlier->input(0);
    }
    if (std::ranges::is_sorted(order)) return r.Forward(node, {source});
    return merges && r.Replace(node, TransposeBy(order), {source});
  }

  // Whether the value is a constant, perhaps dequantized, that broadcasts to `rank` axes.
  static bool IsConstantWithin(const Rewriter& r, const std::string& value, size_t rank) {
    const Node* dequantize = r.Producer(value, "DequantizeLinear");
    const Tensor* constant = r.Constant(dequantize != nullptr ? dequantize->input(0) : value);
    return constant != nullptr && constant->shape().size() <= rank;
  }

  // Leaves it to constant folding to compute the result.
  static std::string Untranspose(Rewriter& r, const std::string& constant, const Shape& order) {
    const Node* dequantize = r.Producer(constant, "DequantizeLinear");
    Shape shape = r.Constant(dequantize != nullptr ? dequantize->input(0) : constant)->shape();
    if (Product(shape) == 1) return constant;
    shape.insert(shape.begin(), order.size() - shape.size(), 1);
    const std::string ranked =
        r.Add({"Reshape", {{"allowzero", 1}}}, {constant, r.AddConstant(MakeVector(shape))});
    return r.Add(TransposeBy(InversePermutation(order)), {ranked});
  }

  // Edits the axes of `moved` for inputs without the Transpose, and `order` for its output.
  static bool MoveAxes(Rewriter& r, Node& moved, Shape& order) {
    const int rank = static_cast<int>(order.size());
    if (moved.Is("Concat")) {
      const absl::StatusOr<int> axis = NormalizeAxis(moved.op.Int("axis"), rank);
      if (axis.ok()) moved.op.Set("axis", order[*axis]);
      return axis.ok();
    }
    if (moved.Is("Pad")) {
      const Shape pads = ToInts(*r.Constant(moved.input(1)));
      if (std::ssize(pads) != 2 * rank) return false;
      Shape permuted(pads.size());
      for (int i = 0; i < 2 * rank; ++i) permuted[i / rank * rank + order[i % rank]] = pads[i];
      moved.inputs[1] = r.AddConstant(MakeVector(permuted));
    } else if (moved.Is("Unsqueeze")) {
      const std::optional<Shape> axes = KnownAxes(r.Info(moved.input(1)), rank + 1);
      if (!axes || r.Info(moved.input(1)).elements->size() != 1) return false;
      const int64_t added = axes->front();
      for (int64_t& axis : order) axis += axis >= added ? 1 : 0;
      order.insert(order.begin() + added, added);
    }
    return true;
  }

  bool Sink(Rewriter& r, Node& node) {
    const size_t count = CountDataInputs(graph_, node);
    Shape order;
    bool follows_conv = false;
    for (size_t i = 0; i < count && order.empty(); ++i) {
      const Node* producer = r.Producer(node.inputs[i]);
      order = OrderOf(producer);
      follows_conv = !order.empty() && follows_conv_.contains(producer->input(0));
    }
    if (order.empty() || (!follows_conv && !leads_to_transpose_.contains(node.output())))
      return false;
    const auto is_transposed = [&](size_t i) {
      return OrderOf(r.Producer(node.inputs[i])) == order;
    };
    for (size_t i = 0; i < count; ++i) {
      if (!is_transposed(i) && !IsConstantWithin(r, node.inputs[i], order.size())) return false;
    }
    Node moved("", node.op, node.inputs, {});
    Shape output_order = order;
    if (!MoveAxes(r, moved, output_order)) return false;
    for (size_t i = 0; i < count; ++i)
      moved.inputs[i] = is_transposed(i) ? r.Producer(node.inputs[i])->input(0)
                                         : Untranspose(r, node.inputs[i], order);
    const std::string result = r.AddInPlaceOf(node, moved.op, moved.inputs);
    if (follows_conv) follows_conv_.insert(result);
    return r.Replace(node, TransposeBy(output_order), {result});
  }

  const Graph& graph_;
  std::unordered_set<std::string> leads_to_transpose_;
  std::unordered_set<std::string> follows_conv_;
};

}  // namespace

bool CancelTransposes(Graph& graph, PassContext& context) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.Is("Transpose"); }))
    return false;
  TransposeSinker sinker(graph);
  return Rewriter::Run(graph, context,
                       [&](Rewriter& r, Node& node) { return sinker.Visit(r, node); });
}

}  // namespace octet::internal
