// BlockedLinear. Layers that read the same value become one step, as Q, K and V do.
#include <algorithm>

#include "engine/lowering/transformer.h"
#include "kernels/transformer/blocked_linear.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

// Bounds the operands of one step.
constexpr size_t kMostSiblings = 8;

// Null if the kernel does not take them.
std::shared_ptr<const BlockedPanels> WeightsOf(Lowering& lowering, const Node& node) {
  const auto is_fixed = [&](const std::string& value) {
    return value.empty() || (lowering.IsFixed(value) && HasData(lowering.Type(value)));
  };
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed) ||
      lowering.Type(node.output()).size() == 0)
    return nullptr;
  const KernelContext& context = lowering.builder().context();
  if (TakesPanels(node.op)) {
    auto panels = std::make_shared<const BlockedPanels>(
        ParseBlockedPanels(node.op, lowering.InputTypes(node)));
    const TransformerLoops* const loops = TransformerLoopsOf(context.isa);
    return loops != nullptr && loops->panel == panels->panel ? panels : nullptr;
  }
  const BlockedMatrix matrix = *ParseBlockedMatrix(node.op, lowering.InputTypes(node));
  const int64_t panel = BlockedPanelWidth(matrix, context.isa);
  if (panel == 0) return nullptr;
  return context.weights->Get<BlockedPanels>(
      matrix.levels, absl::StrCat("blocks ", panel, " ", IdentityOf(matrix)),
      [&] { return PackBlocks(matrix, panel); });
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
  const std::shared_ptr<const BlockedPanels> first = WeightsOf(lowering, node);
  if (!first) return false;
  const BlockedLayout& layout = first->layout;
  const Tensor& type = lowering.Type(node.input(0));
  BlockedLinearSpec spec{type.size() / layout.depth, node.op.Int("round_input") != 0, {first}};
  std::vector<const Node*> nodes = {&node};
  for (const Node* sibling : lowering.index().Consumers(node.input(0))) {
    if (sibling <= &node || !sibling->Is("BlockedLinear") || lowering.IsClaimed(*sibling) ||
        (sibling->op.Int("round_input") != 0) != spec.round_input || nodes.size() == kMostSiblings)
      continue;
    std::shared_ptr<const BlockedPanels> other = WeightsOf(lowering, *sibling);
    if (!other || other->layout.bits != layout.bits ||
        other->layout.group_size != layout.group_size)
      continue;
    nodes.push_back(sibling);
    spec.layers.push_back(std::move(other));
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
    multiply_adds += Product(shape) * layout.depth;
  }
  builder.AddStep(MakeBlockedLinear(spec, builder.context()), inputs, outputs, multiply_adds,
                  spec.round_input);
  for (size_t i = 0; i < values.size(); ++i) lowering.Define(values[i], outputs[i]);
  return true;
}

}  // namespace octet::internal
