// BlockedLinear. Layers that read the same value become one step, as Q, K and V do.
#include <algorithm>

#include "engine/lowering/transformer.h"
#include "kernels/transformer/blocked_linear.h"

namespace octet::internal {
namespace {

// Bounds the operands of one step.
constexpr size_t kMostSiblings = 8;

std::optional<BlockedMatrix> WeightsOf(Lowering& lowering, const Node& node) {
  const auto is_fixed = [&](const std::string& value) {
    return value.empty() || (lowering.IsFixed(value) && HasData(lowering.Type(value)));
  };
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed) ||
      lowering.Type(node.output()).size() == 0)
    return std::nullopt;
  BlockedMatrix matrix = *ParseBlockedMatrix(node.op, lowering.InputTypes(node));
  if (!HasBlockedKernel(matrix, lowering.builder().context())) return std::nullopt;
  return matrix;
}

// A layer with the additions after it.
struct Layer {
  std::string output;
  View bias;
  View residual;
};

// `place` is the node at which the step runs; a residual must exist by then.
Layer TakeAdditions(Lowering& lowering, const Node& node, const Node& place) {
  const StageIndex& index = lowering.index();
  const Shape& shape = lowering.ShapeOf(node.output());
  Layer layer{node.output()};
  while (const Node* add = index.SoleConsumer(layer.output, "Add")) {
    const std::string& other = add->input(add->input(0) == layer.output ? 1 : 0);
    const Tensor& type = lowering.Type(other);
    const Node* producer = index.Producer(other);
    if (lowering.IsClaimed(*add) || lowering.ShapeOf(add->output()) != shape ||
        layer.residual.defined() || (producer != nullptr && producer >= &place))
      break;
    if (!layer.bias.defined() && HasData(type) && type.rank() > 0 && type.size() == shape.back() &&
        type.shape().back() == shape.back()) {
      layer.bias = lowering.Get(other);
    } else if (type.shape() == shape) {
      layer.residual = lowering.Plain(other, RowMajorOrder(type.rank()));
    } else {
      break;
    }
    lowering.Claim({add});
    layer.output = add->output();
  }
  return layer;
}

}  // namespace

bool LowerBlockedLinear(Lowering& lowering, const Node& node) {
  const std::optional<BlockedMatrix> first = WeightsOf(lowering, node);
  if (!first) return false;
  const Tensor& type = lowering.Type(node.input(0));
  BlockedLinearSpec spec{type.size() / first->depth, node.op.Int("round_input") != 0, {*first}};
  std::vector<const Node*> nodes = {&node};
  for (const Node* sibling : lowering.index().Consumers(node.input(0))) {
    if (sibling <= &node || !sibling->Is("BlockedLinear") || lowering.IsClaimed(*sibling) ||
        (sibling->op.Int("round_input") != 0) != spec.round_input || nodes.size() == kMostSiblings)
      continue;
    const std::optional<BlockedMatrix> other = WeightsOf(lowering, *sibling);
    if (!other || other->bits != first->bits || other->group_size() != first->group_size())
      continue;
    nodes.push_back(sibling);
    spec.layers.push_back(*other);
  }
  lowering.Claim(nodes);

  PlanBuilder& builder = lowering.builder();
  std::vector<View> inputs = {lowering.Plain(node.input(0), RowMajorOrder(type.rank()))};
  std::vector<View> outputs;
  std::vector<std::string> values;
  int64_t multiply_adds = 0;
  for (const Node* each : nodes) {
    const Layer layer = TakeAdditions(lowering, *each, node);
    const Shape& shape = lowering.ShapeOf(layer.output);
    inputs.insert(inputs.end(), {layer.bias, layer.residual});
    outputs.push_back(builder.Allocate(Format::RowMajor(DType::kFloat32, shape)));
    values.push_back(layer.output);
    multiply_adds += Product(shape) * first->depth;
  }
  builder.AddStep(MakeBlockedLinear(spec, builder.context()), inputs, outputs, multiply_adds,
                  spec.round_input);
  for (size_t i = 0; i < values.size(); ++i) lowering.Define(values[i], outputs[i]);
  return true;
}

}  // namespace octet::internal
