#include <algorithm>
#include <limits>

#include "graph/ops/einsum.h"
#include "graph/ops/slice.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

bool AllEqual(const Tensor* constant, float wanted) {
  return constant != nullptr && constant->size() > 0 &&
         std::ranges::all_of(ToFloats(*constant), [&](float value) { return value == wanted; });
}

// The number of elements is kept, so a single unknown extent is too.
bool ReshapesNothing(const Rewriter& r, const Node& node) {
  const std::optional<Shape> shape = r.Info(node.input(0)).shape;
  return shape && shape == r.Info(node.output()).shape && std::ranges::count(*shape, -1) <= 1 &&
         std::ranges::count(*shape, 0) == 0;
}

bool ExpandsNothing(const Rewriter& r, const Node& node) {
  const ValueInfo x = r.Info(node.input(0));
  if (x.IsStatic() && x.shape == r.Info(node.output()).shape) return true;
  const Node* reshape = r.Producer(node.input(0), "Reshape");
  return reshape != nullptr && reshape->input(1) == node.input(1);
}

bool SlicesNothing(const Rewriter& r, const Node& node) {
  std::optional<Shape> shape = r.Info(node.input(0)).shape;
  if (!shape) return false;
  // Exporters write "to the end" as a number from this one up.
  std::ranges::replace(*shape, -1, 1'000'000'000);
  std::vector<Tensor> operands = {Placeholder(DType::kUint8, *shape)};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Tensor* constant = r.Constant(node.inputs[i]);
    if (constant == nullptr && !node.inputs[i].empty()) return false;
    operands.push_back(constant != nullptr ? *constant : Tensor());
  }
  const auto ranges = ParseSlice(operands);
  return ranges.ok() &&
         std::ranges::equal(*ranges, *shape, [](const SliceRange& range, int64_t extent) {
           return range.step == 1 && range.count == extent;
         });
}

// The operand that passes through unchanged, beside one that is the operator's neutral element.
std::optional<size_t> OperandBesideNeutral(const Rewriter& r, const Node& node) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  struct Neutral {
    std::string_view type;
    float value;
    bool commutes;
  };
  constexpr Neutral kNeutrals[] = {
      {"Add", 0, true},  {"Sub", 0, false},         {"Mul", 1, true},        {"Div", 1, false},
      {"Pow", 1, false}, {"Max", -kInfinity, true}, {"Min", kInfinity, true}};
  for (const Neutral& neutral : kNeutrals) {
    if (!node.Is(neutral.type)) continue;
    if (r.Constant(node.input(1)) != nullptr && r.ScalarOperand(node, 1) == neutral.value) return 0;
    if (r.Constant(node.input(0)) != nullptr && neutral.commutes &&
        r.ScalarOperand(node, 0) == neutral.value)
      return 1;
  }
  return std::nullopt;
}

bool PassesFirstInput(const Rewriter& r, const Node& node) {
  if (node.Is("Cast"))
    return static_cast<int64_t>(r.Info(node.input(0)).dtype) == node.op.Int("to");
  if (node.Is("Reshape") || node.Is("Flatten")) return ReshapesNothing(r, node);
  if (node.Is("Expand")) return ExpandsNothing(r, node);
  if (node.Is("Slice")) return SlicesNothing(r, node);
  if (node.Is("Pad")) return AllEqual(r.Constant(node.input(1)), 0);
  if (node.Is("Tile")) return AllEqual(r.Constant(node.input(1)), 1);
  if (node.Is("Resize")) return node.input(1).empty() && AllEqual(r.Constant(node.input(2)), 1);
  constexpr std::string_view kOfOneOperand[] = {"Clip", "Concat", "Max", "Mean", "Min", "Sum"};
  return node.inputs.size() == 1 && std::ranges::count(kOfOneOperand, node.op.type) > 0;
}

// The order of the axes, if an Einsum does nothing but change it.
std::optional<Shape> PermutationOf(const Rewriter& r, const Node& node) {
  if (!node.Is("Einsum") || node.inputs.size() != 1) return std::nullopt;
  const int rank = r.Info(node.input(0)).rank();
  if (rank < 0) return std::nullopt;
  const auto einsum =
      ParseEinsum(node.op, std::vector{Placeholder(DType::kFloat32, Shape(rank, 2))});
  if (!einsum.ok() || !std::ranges::is_permutation(einsum->inputs[0], einsum->output))
    return std::nullopt;
  Shape order;
  for (char label : einsum->output)
    order.push_back(static_cast<int64_t>(einsum->inputs[0].find(label)));
  return order;
}

}  // namespace

bool RemoveNoOps(Graph& graph, PassContext& context) {
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    if (node.Is("Sum") && node.inputs.size() == 2) return r.Replace(node, "Add", node.inputs);
    if (const std::optional<Shape> order = PermutationOf(r, node))
      return r.Replace(node, {"Transpose", {{"perm", *order}}}, node.inputs);
    if (PassesFirstInput(r, node)) return r.Forward(node, {node.input(0)});
    const std::optional<size_t> operand = OperandBesideNeutral(r, node);
    return operand && r.Forward(node, {node.input(*operand)});
  });
}

}  // namespace octet::internal
