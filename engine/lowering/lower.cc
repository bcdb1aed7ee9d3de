#include "engine/lowering/lower.h"

#include <algorithm>
#include <unordered_map>

#include "engine/lowering/rules.h"
#include "engine/lowering/specialize.h"
#include "engine/lowering/transformer.h"
#include "engine/lowering/weights.h"

namespace octet::internal {
namespace {

std::unordered_map<std::string_view, Rule>& RulesByType() {
  static std::unordered_map<std::string_view, Rule> rules = {
      {"Attention", LowerAttentionOperator},
      {"AveragePool", LowerPool},
      {"BlockedLinear", LowerBlockedLinear},
      {"CachedAttention", LowerCachedAttention},
      {"Concat", LowerConcat},
      {"ConvInteger", LowerConvInteger},
      {"DepthToSpace", LowerBlockShuffle},
      {"DequantizeLinear", LowerDequantize},
      {"DynamicQuantizeLinear", LowerDynamicQuantize},
      {"Einsum", LowerEinsum},
      {"Expand", LowerExpand},
      {"Flatten", LowerReshape},
      {"GRU", LowerRecurrent},
      {"Gather", LowerGather},
      {"Gemm", LowerMatMul},
      {"GlobalAveragePool", LowerPool},
      {"GlobalMaxPool", LowerPool},
      {"GroupNormalization", LowerGroupNorm},
      {"Identity", LowerReshape},
      {"InstanceNormalization", LowerGroupNorm},
      {"LSTM", LowerRecurrent},
      {"LayerNormalization", LowerNorm},
      {"MatMul", LowerMatMul},
      {"MatMulInteger", LowerMatMulInteger},
      {"MaxPool", LowerPool},
      {"Mul", LowerMul},
      {"Pad", LowerPad},
      {"RMSNormalization", LowerNorm},
      {"RNN", LowerRecurrent},
      {"ReduceMax", LowerReduction},
      {"ReduceMean", LowerReduction},
      {"ReduceSum", LowerReduceSum},
      {"Reshape", LowerReshape},
      {"Resize", LowerResize},
      {"RotaryEmbedding", LowerRotaryEmbedding},
      {"Slice", LowerSlice},
      {"Softmax", LowerSoftmax},
      {"SpaceToDepth", LowerBlockShuffle},
      {"Split", LowerSplit},
      {"Squeeze", LowerReshape},
      {"Transpose", LowerTranspose},
      {"Unsqueeze", LowerReshape},
  };
  return rules;
}

Rule FindRule(std::string_view type) {
  const auto found = RulesByType().find(type);
  return found == RulesByType().end() ? nullptr : found->second;
}

void LowerPortable(Lowering& lowering, const Node& node) {
  std::vector<View> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& input : node.inputs) {
    inputs.push_back(
        input.empty() ? View() : lowering.Plain(input, RowMajorOrder(lowering.Type(input).rank())));
  }
  const std::vector<View> outputs = lowering.builder().AddPortable(
      node.op, inputs, node.outputs.size(), lowering.InputTypes(node));
  for (size_t i = 0; i < outputs.size(); ++i) lowering.Define(node.outputs[i], outputs[i]);
}

void LowerNode(Lowering& lowering, const Node& node) {
  const auto is_empty = [&](const std::string& value) {
    return !value.empty() && lowering.Type(value).size() == 0;
  };
  const auto holds_nothing = [&](const std::string& value) {
    return lowering.Type(value).size() == 0;
  };
  if (std::ranges::all_of(node.outputs, holds_nothing)) {
    for (const std::string& output : node.outputs) {
      const Tensor& type = lowering.Type(output);
      lowering.Define(output,
                      lowering.builder().Allocate(Format::RowMajor(type.dtype(), type.shape())));
    }
    return;
  }
  // Later inputs that are empty are lists, such as Resize's unused region.
  if (node.Is("Concat") ||
      (!is_empty(node.input(0)) && std::ranges::none_of(node.outputs, is_empty))) {
    if (LowerQuantize(lowering, node)) return;
    const Rule rule = FindRule(node.op.type);
    if (rule != nullptr ? rule(lowering, node) : LowerElementwise(lowering, node)) return;
  }
  LowerPortable(lowering, node);
}

// What is lowered at the place of a node: the last one of a pattern or of a layer.
struct Fused {
  const Pattern* pattern = nullptr;
  const FusedLayer* layer = nullptr;
};

std::vector<Fused> ClaimFused(Lowering& lowering, const std::vector<Pattern>& patterns,
                              const std::vector<FusedLayer>& layers) {
  std::vector<Fused> fused(lowering.graph().nodes.size());
  const auto claim = [&](const std::vector<const Node*>& nodes, Fused by) {
    const auto is_claimed = [&](const Node* node) { return lowering.IsClaimed(*node); };
    if (std::ranges::any_of(nodes, is_claimed)) return;
    lowering.Claim(nodes);
    fused[lowering.index().PositionOf(*nodes.back())] = by;
  };
  for (const Pattern& pattern : patterns) claim(pattern.nodes, {.pattern = &pattern});
  for (const FusedLayer& layer : layers) {
    if (CanLower(lowering, layer)) claim(layer.group.nodes, {.layer = &layer});
  }
  return fused;
}

}  // namespace

void AddRule(std::string_view type, Rule rule) { RulesByType()[type] = rule; }

absl::StatusOr<Plan> Lower(TypedStage stage, const Outline& outline, const KernelContext& context) {
  Lowering lowering(std::move(stage), outline, context);
  const Graph& graph = lowering.graph();
  PlanBuilder& builder = lowering.builder();
  for (const Port& port : graph.inputs)
    lowering.Define(port.name, builder.AddInput(lowering.Type(port.name)));
  for (const std::string& value : lowering.stage().taps) {
    if (IsConstant(lowering, value)) lowering.Define(value, lowering.Get(value));
  }

  std::vector<Pattern> patterns = FindAttention(lowering, outline.softmaxes);
  FindRotations(lowering, context, patterns);
  const std::vector<Fused> fused = ClaimFused(lowering, patterns, outline.layers);
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    if (const Pattern* pattern = fused[position].pattern) {
      pattern->lower(lowering);
    } else if (const FusedLayer* layer = fused[position].layer) {
      LowerLayer(lowering, *layer);
    } else if (!lowering.IsClaimed(node)) {
      builder.SetLabel(node.name, node.op.type);
      LowerNode(lowering, node);
      for (const std::string& input : node.inputs) lowering.Release(input);
    }
    if (!builder.status().ok())
      return WithContext(builder.status(), Describe(node, lowering.InputTypes(node)));
  }
  for (const Port& port : graph.outputs) {
    builder.SetLabel(*lowering.stage().source_names[NumberOf(port.name)], "Output");
    builder.AddOutput(lowering.Get(port.name), lowering.Type(port.name).dtype());
  }
  return builder.Finish();
}

}  // namespace octet::internal
