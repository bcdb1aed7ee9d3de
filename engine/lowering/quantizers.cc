#include "engine/lowering/quantizers.h"

#include <algorithm>
#include <cmath>

namespace octet::internal {
namespace {

bool IsPositive(float value) { return std::isnormal(value) && value > 0; }

template <typename T>
void CollapseIfUniform(std::vector<T>& values) {
  if (std::ranges::all_of(values, [&](T value) { return value == values[0]; }))
    values.resize(std::min<size_t>(values.size(), 1));
}

// A constant that a Mul or Add applies per tensor or along one axis.
struct ChannelConstant {
  std::vector<float> values;
  int axis = -1;

  float At(size_t channel) const { return values[values.size() == 1 ? 0 : channel]; }
};

std::optional<ChannelConstant> MatchChannelConstant(const TypedStage& stage, const Node& node,
                                                    const std::string& value) {
  const std::string& name = node.input(node.input(0) == value ? 1 : 0);
  const Tensor& constant = stage.Type(name);
  const Shape& shape = stage.ShapeOf(value);
  if (!stage.IsFixed(name) || !HasData(constant) || constant.size() == 0 ||
      stage.ShapeOf(node.output()) != shape)
    return std::nullopt;
  ChannelConstant result;
  for (int axis = 0; axis < constant.rank(); ++axis) {
    if (constant.shape()[axis] == 1) continue;
    if (result.axis >= 0) return std::nullopt;
    result.axis = axis + static_cast<int>(shape.size()) - constant.rank();
  }
  result.values = ToFloats(constant);
  return result;
}

// The quantization of x that equals quantizing x * gain + shift.
std::optional<Quantization> FoldAffine(const Quantization& quantization,
                                       const ChannelConstant& gain, const ChannelConstant& shift) {
  int axis = quantization.per_tensor() ? -1 : quantization.axis;
  for (int other : {gain.axis, shift.axis}) {
    if (axis >= 0 && other >= 0 && other != axis) return std::nullopt;
    axis = std::max(axis, other);
  }
  Quantization folded{.zero_point = quantization.zero_point, .axis = std::max(axis, 0)};
  const size_t channels =
      std::max({quantization.scale.size(), gain.values.size(), shift.values.size()});
  for (size_t channel = 0; channel < channels; ++channel) {
    const float scale = quantization.ScaleAt(static_cast<int64_t>(channel));
    folded.scale.push_back(scale / gain.At(channel));
    folded.offset.push_back(shift.At(channel) / scale);
    if (!IsPositive(folded.scale.back()) || !std::isfinite(folded.offset.back()))
      return std::nullopt;
  }
  CollapseIfUniform(folded.scale);
  CollapseIfUniform(folded.offset);
  if (folded.offset == std::vector<float>{0}) folded.offset.clear();
  return folded;
}

DType IntegerType(const TypedStage& stage, const Node& node) {
  return stage.Type(node.Is("QuantizeLinear") ? node.output() : node.input(0)).dtype();
}

}  // namespace

std::optional<Quantization> ParseQuantization(const TypedStage& stage, const Node& node) {
  if (!stage.IsFixed(node.input(1)) || !stage.IsFixed(node.input(2))) return std::nullopt;
  const Tensor& real = stage.Type(node.Is("QuantizeLinear") ? node.input(0) : node.output());
  const Tensor& scale = stage.Type(node.input(1));
  const Tensor& zero_point = stage.Type(node.input(2));
  if (real.dtype() != DType::kFloat32 || !IsByte(IntegerType(stage, node)) ||
      node.op.Int("block_size") != 0 || !HasData(scale) || scale.size() == 0 ||
      (zero_point.defined() && !HasData(zero_point))) {
    return std::nullopt;
  }
  Quantization quantization{.scale = ToFloats(scale)};
  if (!std::ranges::all_of(quantization.scale, IsPositive)) return std::nullopt;
  for (int64_t level : ToInts(zero_point))
    quantization.zero_point.push_back(static_cast<int32_t>(level));
  if (quantization.zero_point.empty()) quantization.zero_point = {0};
  CollapseIfUniform(quantization.scale);
  CollapseIfUniform(quantization.zero_point);
  if (!quantization.per_tensor())
    quantization.axis = static_cast<int>((node.op.Int("axis", 1) + real.rank()) % real.rank());
  return quantization;
}

std::optional<Quantization> StoredQuantization(const TypedStage& stage, const Node& node) {
  std::optional<Quantization> quantization = ParseQuantization(stage, node);
  if (quantization && IntegerType(stage, node) == DType::kInt8) {
    for (int32_t& level : quantization->zero_point) level += 128;
  }
  return quantization;
}

std::optional<QuantizerChain> FindQuantizer(const TypedStage& stage, const Node& first) {
  const bool arithmetic = first.Is("Mul") || first.Is("Add");
  if (!arithmetic && !first.Is("QuantizeLinear")) return std::nullopt;
  const std::string& source =
      first.input(arithmetic && HasData(stage.Type(first.input(0))) ? 1 : 0);
  Destination destination{.value = source, .dtype = DType::kUint8};
  const Node* node = &first;
  const auto take = [&](std::string_view type, float identity) {
    auto constant = node != nullptr && node->Is(type)
                        ? MatchChannelConstant(stage, *node, destination.value)
                        : std::nullopt;
    if (!constant) return ChannelConstant{{identity}};
    destination.nodes.push_back(node);
    destination.value = node->output();
    node = stage.index().SoleConsumer(destination.value);
    return *std::move(constant);
  };
  const ChannelConstant gain = take("Mul", 1);
  const ChannelConstant shift = take("Add", 0);
  if (node == nullptr || !node->Is("QuantizeLinear") || node->input(0) != destination.value)
    return std::nullopt;
  std::optional<Quantization> quantization = StoredQuantization(stage, *node);
  if (quantization && !destination.nodes.empty())
    quantization = FoldAffine(*quantization, gain, shift);
  if (!quantization) return std::nullopt;
  destination.nodes.push_back(node);
  destination.value = node->output();
  destination.quantization = *std::move(quantization);
  return QuantizerChain{source, std::move(destination)};
}

}  // namespace octet::internal
