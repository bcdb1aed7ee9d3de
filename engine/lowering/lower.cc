#include "engine/lowering/lower.h"

#include <algorithm>
#include <unordered_map>

#include "absl/strings/str_join.h"
#include "engine/lowering/rules.h"
#include "engine/lowering/weights.h"

namespace octet::internal {
namespace {

Rule FindRule(std::string_view type) {
  static const std::unordered_map<std::string_view, Rule> rules = {
      {"Attention", LowerAttentionOperator},
      {"AveragePool", LowerPool},
      {"Concat", LowerConcat},
      {"ConvInputGradient", LowerConvGradient},
      {"ConvInteger", LowerConvInteger},
      {"ConvWeightGradient", LowerConvGradient},
      {"DepthToSpace", LowerBlockShuffle},
      {"DequantizeLinear", LowerDequantize},
      {"DynamicQuantizeLinear", LowerDynamicQuantize},
      {"Einsum", LowerEinsum},
      {"Expand", LowerExpand},
      {"FakeQuantize", LowerAlongAxis},
      {"FakeQuantizeGradient", LowerAlongAxis},
      {"Flatten", LowerReshape},
      {"GRU", LowerRecurrent},
      {"Gather", LowerGather},
      {"Gemm", LowerMatMul},
      {"GlobalAveragePool", LowerPool},
      {"GlobalMaxPool", LowerPool},
      {"Identity", LowerReshape},
      {"LSTM", LowerRecurrent},
      {"LayerNormalization", LowerNorm},
      {"MatMul", LowerMatMul},
      {"MatMulInteger", LowerMatMulInteger},
      {"MaxPool", LowerPool},
      {"Mul", LowerMul},
      {"NormalizeChannels", LowerAlongAxis},
      {"NormalizeChannelsGradient", LowerAlongAxis},
      {"Pad", LowerPad},
      {"RMSNormalization", LowerNorm},
      {"RNN", LowerRecurrent},
      {"ReduceMax", LowerReduction},
      {"ReduceMean", LowerReduction},
      {"ReduceSum", LowerReduceSum},
      {"Reshape", LowerReshape},
      {"Resize", LowerResize},
      {"Slice", LowerSlice},
      {"Softmax", LowerSoftmax},
      {"SpaceToDepth", LowerBlockShuffle},
      {"Split", LowerSplit},
      {"Squeeze", LowerReshape},
      {"Transpose", LowerTranspose},
      {"Unsqueeze", LowerReshape},
  };
  const auto found = rules.find(type);
  return found == rules.end() ? nullptr : found->second;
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

std::unordered_map<const Node*, Pattern> FindPatterns(Lowering& lowering) {
  std::unordered_map<const Node*, Pattern> by_last_node;
  for (const auto find : {FindAttention, FindLayers}) {
    for (Pattern& pattern : find(lowering)) {
      const auto is_claimed = [&](const Node* node) { return lowering.IsClaimed(*node); };
      if (std::ranges::any_of(pattern.nodes, is_claimed)) continue;
      lowering.Claim(pattern.nodes);
      const Node* last = pattern.nodes.back();
      by_last_node[last] = std::move(pattern);
    }
  }
  return by_last_node;
}

}  // namespace

absl::StatusOr<Plan> Lower(const Graph& graph, std::span<const Tensor> inputs,
                           const std::set<std::string>& taps, const KernelContext& context) {
  OCTET_ASSIGN_OR_RETURN(const SpecializedGraph source, Specialize(graph, inputs));
  Lowering lowering(source, taps, context);
  PlanBuilder& builder = lowering.builder();
  for (size_t i = 0; i < inputs.size(); ++i)
    lowering.Define(graph.inputs[i].name, builder.AddInput(inputs[i]));
  for (const std::string& value : taps) {
    if (source.types.contains(value) && IsConstant(lowering, value))
      lowering.Define(value, lowering.Get(value));
  }

  const auto patterns = FindPatterns(lowering);
  for (const Node& node : source.graph.nodes) {
    if (const auto found = patterns.find(&node); found != patterns.end()) {
      const Pattern& pattern = found->second;
      const auto append_type = [](std::string* text, const Node* member) {
        *text += member->op.type;
      };
      builder.SetLabel(pattern.nodes.front()->name, absl::StrJoin(pattern.nodes, "+", append_type));
      pattern.lower(lowering);
    } else if (!lowering.IsClaimed(node) && FindDecoder(lowering, node.output()) != &node) {
      builder.SetLabel(node.name, node.op.type);
      LowerNode(lowering, node);
    }
    if (!builder.status().ok())
      return WithContext(builder.status(), Describe(node, lowering.InputTypes(node)));
  }
  for (const Port& port : graph.outputs) {
    builder.SetLabel(port.name, "Output");
    builder.AddOutput(lowering.Get(port.name), lowering.Type(port.name).dtype());
  }
  return builder.Finish();
}

}  // namespace octet::internal
