#include "engine/lowering/outline.h"

#include <algorithm>

namespace octet::internal {
namespace {

bool ReadsPixels(const Node& node) {
  return node.Is("Conv") || node.Is("ConvTranspose") || node.Is("MaxPool") ||
         node.Is("AveragePool");
}

bool KeepsLayout(const Node& node) {
  for (const char* type :
       {"QuantizeLinear", "DequantizeLinear", "Concat", "Slice", "Split", "Pad", "Resize"}) {
    if (node.Is(type)) return true;
  }
  return (FindDefinition(node.op.type)->traits & OpDefinition::kElementwise) != 0;
}

std::vector<bool> FindChannelsLastReaders(const TypedStage& stage) {
  std::vector<bool> wants(stage.stage().fixed.size());
  const auto wanted = [&](const std::string& value) -> bool { return wants[NumberOf(value)]; };
  for (auto node = stage.graph().nodes.rbegin(); node != stage.graph().nodes.rend(); ++node) {
    if (ReadsPixels(*node)) wants[NumberOf(node->input(0))] = true;
    if (std::ranges::none_of(node->outputs, wanted) || !KeepsLayout(*node)) continue;
    for (const std::string& input : node->inputs) {
      if (!input.empty() && stage.Type(input).rank() == stage.Type(node->output()).rank())
        wants[NumberOf(input)] = true;
    }
  }
  return wants;
}

std::vector<bool> FindConcatParts(const TypedStage& stage) {
  std::vector<bool> parts(stage.stage().fixed.size());
  for (const Node& node : stage.graph().nodes) {
    if (!node.Is("Concat")) continue;
    for (const std::string& input : node.inputs) {
      parts[NumberOf(input)] = true;
      if (const Node* dequantizer = stage.index().Producer(input, "DequantizeLinear"))
        parts[NumberOf(dequantizer->input(0))] = true;
    }
  }
  return parts;
}

template <typename T>
std::unique_ptr<const T> Boxed(std::optional<T> value) {
  return value ? std::make_unique<const T>(*std::move(value)) : nullptr;
}

}  // namespace

std::string SignatureOf(const TypedStage& typed) {
  const Stage& stage = typed.stage();
  std::string signature;
  signature.reserve(2 * stage.operands.size());
  const auto add_type = [&](const Tensor& type) {
    signature.push_back(static_cast<char>(type.dtype()));
    signature.push_back(static_cast<char>(type.rank()));
  };
  for (const Port& port : stage.graph.inputs) add_type(typed.Type(port.name));
  for (const Stage::Derivation& derivation : stage.derivations) {
    const int first = derivation.first_operand + derivation.varying_inputs;
    for (int i = 0; i < derivation.outputs; ++i) add_type(typed.Type(stage.operands[first + i]));
  }
  for (const auto& [operand, result] : stage.broadcasts)
    signature.push_back(typed.Type(operand).shape() == typed.Type(result).shape() ? '=' : '<');
  for (const int weights : stage.varying_weights)
    signature += ToString(typed.Type(weights).shape());
  return signature;
}

Outline::Outline(const TypedStage& stage)
    : layers(FindFusedLayers(stage)),
      prototypes(stage.graph().nodes.size()),
      wants_channels_last(FindChannelsLastReaders(stage)),
      is_concatenated(FindConcatParts(stage)) {
  for (const Node& node : stage.graph().nodes) {
    if (node.Is("Softmax")) softmaxes.push_back(&node);
    is_decoder.push_back(FindDecoder(stage, node.output()) != nullptr);
    quantizers.push_back(Boxed(FindQuantizer(stage, node)));
    dequantizers.push_back(node.Is("DequantizeLinear") && !is_decoder.back()
                               ? Boxed(StoredQuantization(stage, node))
                               : nullptr);
  }
  plain_destinations.resize(stage.stage().fixed.size());
  for (int number = 1; number < std::ssize(plain_destinations); ++number)
    plain_destinations[number] = {std::to_string(number), stage.Type(number).dtype()};
}

}  // namespace octet::internal
