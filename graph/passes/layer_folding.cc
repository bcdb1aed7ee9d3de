#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

// A layer whose weights and bias are float32 constants, and whose output has one reader.
struct Layer {
  const Node* node;
  const Node* bias_add = nullptr;  // The Add after a MatMul.
  int64_t channels;
  int rank;  // Of the output; -1 if unknown.
  int axes_after_channel = 0;
  std::vector<double> bias;
};

// x * gain + shift, for each channel.
struct ChannelAffine {
  std::vector<double> gain;
  std::vector<double> shift;
};

// The value for each of the layer's channels, of a constant that varies along no other axis.
std::optional<std::vector<double>> PerChannel(const Tensor* constant, const Layer& layer) {
  if (constant == nullptr || constant->rank() > std::max(layer.rank, 1)) return std::nullopt;
  const std::span<const float> values = constant->values<float>();
  if (values.size() == 1) return std::vector<double>(layer.channels, values[0]);
  const int axis = constant->rank() - 1 - layer.axes_after_channel;
  if (axis < 0 || constant->size() != layer.channels || constant->shape()[axis] != layer.channels)
    return std::nullopt;
  return std::vector<double>(values.begin(), values.end());
}

std::optional<Layer> ReadLayer(const Rewriter& r, const Node* node) {
  const Tensor* weights = node != nullptr ? r.Floats(node->input(1)) : nullptr;
  if (weights == nullptr || weights->size() == 0) return std::nullopt;
  const Shape& shape = weights->shape();
  Layer layer{.node = node, .rank = weights->rank()};
  const bool is_conv = node->Is("Conv") || node->Is("ConvTranspose");
  if (is_conv && layer.rank > 2) {
    const int64_t groups = node->op.Int("group", 1);
    if (groups <= 0 || shape[0] % groups != 0) return std::nullopt;
    layer.channels = node->Is("Conv") ? shape[0] : shape[1] * groups;
    layer.axes_after_channel = layer.rank - 2;
  } else if ((node->Is("Gemm") || node->Is("MatMul")) && layer.rank == 2) {
    if (node->op.Float("beta", 1) != 1) return std::nullopt;
    layer.channels = shape[node->op.Int("transB") != 0 ? 0 : 1];
    if (node->Is("MatMul")) layer.rank = r.Info(node->input(0)).rank();
  } else {
    return std::nullopt;
  }
  layer.bias.resize(layer.channels);
  if (node->input(2).empty()) return layer;
  const Tensor* bias = r.Floats(node->input(2));
  if (is_conv && (bias == nullptr || bias->shape() != Shape{layer.channels})) return std::nullopt;
  const auto values = PerChannel(bias, {.channels = layer.channels, .rank = 2});
  if (!values) return std::nullopt;
  layer.bias = *values;
  return layer;
}

std::optional<Layer> FindLayer(const Rewriter& r, const std::string& value) {
  const Node* node = r.SoleProducer(value);
  if (node == nullptr || !node->Is("Add")) return ReadLayer(r, node);
  std::optional<Layer> layer = ReadLayer(r, r.SoleProducer(node->input(0), "MatMul"));
  const auto bias = layer ? PerChannel(r.Floats(node->input(1)), *layer) : std::nullopt;
  if (!bias) return std::nullopt;
  layer->bias_add = node;
  layer->bias = *bias;
  return layer;
}

bool AllFinite(const ChannelAffine& affine) {
  const auto is_finite = [](double value) { return std::isfinite(static_cast<float>(value)); };
  return std::ranges::all_of(affine.gain, is_finite) &&
         std::ranges::all_of(affine.shift, is_finite);
}

std::optional<ChannelAffine> ReadBatchNorm(const Rewriter& r, const Node& node) {
  if (node.outputs.size() != 1 || node.op.Int("training_mode") != 0) return std::nullopt;
  std::vector<std::span<const float>> parameters;
  for (size_t i = 1; i <= 4; ++i) {
    const Tensor* constant = r.Floats(node.input(i));
    if (constant == nullptr || constant->rank() != 1) return std::nullopt;
    parameters.push_back(constant->values<float>());
    if (parameters.back().size() != parameters[0].size()) return std::nullopt;
  }
  const double epsilon = node.op.Float("epsilon", 1e-5F);
  ChannelAffine affine;
  for (size_t i = 0; i < parameters[0].size(); ++i) {
    affine.gain.push_back(parameters[0][i] / std::sqrt(parameters[3][i] + epsilon));
    affine.shift.push_back(parameters[1][i] - parameters[2][i] * affine.gain[i]);
  }
  return affine;
}

// What a binary node does to its operand `data`, the output of the layer.
std::optional<ChannelAffine> ReadArithmetic(const Rewriter& r, const Node& node, size_t data,
                                            const Layer& layer) {
  const auto values = PerChannel(r.Floats(node.input(1 - data)), layer);
  if (!values || (node.Is("Div") && data == 1)) return std::nullopt;
  ChannelAffine affine{std::vector<double>(layer.channels, node.Is("Sub") && data == 1 ? -1 : 1),
                       std::vector<double>(layer.channels)};
  for (int64_t i = 0; i < layer.channels; ++i) {
    const double value = (*values)[i];
    if (node.Is("Mul") || node.Is("Div")) {
      affine.gain[i] = node.Is("Mul") ? value : 1 / value;
    } else {
      affine.shift[i] = node.Is("Sub") && data == 0 ? -value : value;
    }
  }
  return affine;
}

// Weights are [outer, channels of a group, inner], and each group has as many of the outer rows.
Tensor ScaleWeights(const Node& node, const Tensor& weights, const std::vector<double>& gain) {
  const int axis = node.Is("Conv") || node.op.Int("transB") != 0 ? 0 : 1;
  const int64_t outer = Product(weights.shape(), 0, axis);
  const int64_t channels = weights.shape()[axis];
  const int64_t inner = Product(weights.shape(), axis + 1);
  const int64_t rows_per_group = outer / (std::ssize(gain) / channels);
  Tensor scaled = Tensor::Uninitialized(DType::kFloat32, weights.shape());
  const auto* from = weights.data<float>();
  auto* to = scaled.data<float>();
  for (int64_t row = 0; row < outer; ++row) {
    for (int64_t channel = 0; channel < channels; ++channel, from += inner, to += inner) {
      const auto factor = static_cast<float>(gain[row / rows_per_group * channels + channel]);
#pragma omp simd
      for (int64_t i = 0; i < inner; ++i) to[i] = from[i] * factor;
    }
  }
  return scaled;
}

Tensor ToTensor(const std::vector<double>& values) {
  return Cast(MakeVector(values), DType::kFloat32);
}

// The layer, with new weights and bias, takes the place of `node`.
bool Fold(Rewriter& r, Node& node, const Layer& layer, ChannelAffine affine) {
  for (int64_t i = 0; i < layer.channels; ++i) affine.shift[i] += layer.bias[i] * affine.gain[i];
  if (!AllFinite(affine)) return false;
  const Node& source = *layer.node;
  if (std::ranges::count(affine.gain, 1.0) != layer.channels)
    r.SetConstantInput(source, 1, ScaleWeights(source, *r.Constant(source.input(1)), affine.gain));
  const bool has_bias = !node.Is("Mul") && !node.Is("Div");
  if (source.Is("MatMul") && (has_bias || layer.bias_add != nullptr)) {
    std::vector<const Node*> parts;
    if (layer.bias_add != nullptr) parts.push_back(layer.bias_add);
    return r.Replace(node, "Add", {source.output(), r.AddConstant(ToTensor(affine.shift))}, parts);
  }
  if (has_bias || !source.input(2).empty()) r.SetConstantInput(source, 2, ToTensor(affine.shift));
  r.TakeName(node, source);
  return r.Replace(node, source.op, source.inputs, {&source});
}

bool FoldArithmetic(Rewriter& r, Node& node) {
  const size_t data = r.Constant(node.input(0)) != nullptr ? 1 : 0;
  const Tensor* constant = r.Floats(node.input(1 - data));
  const std::optional<Layer> layer =
      constant != nullptr ? FindLayer(r, node.input(data)) : std::nullopt;
  if (!layer) return false;
  if (layer->node->Is("MatMul") && layer->bias_add == nullptr && node.Is("Add") &&
      constant->shape() == Shape{layer->channels}) {
    if (data == 1) std::swap(node.inputs[0], node.inputs[1]);
    return data == 1;
  }
  const std::optional<ChannelAffine> affine = ReadArithmetic(r, node, data, *layer);
  return affine && Fold(r, node, *layer, *affine);
}

bool FoldBatchNorm(Rewriter& r, Node& node) {
  const std::optional<ChannelAffine> affine = ReadBatchNorm(r, node);
  if (!affine || !AllFinite(*affine)) return false;
  const int64_t channels = std::ssize(affine->gain);
  const std::optional<Layer> layer = FindLayer(r, node.input(0));
  if (layer && layer->channels == channels && layer->rank - layer->axes_after_channel == 2)
    return Fold(r, node, *layer, *affine);
  const ValueInfo x = r.Info(node.input(0));
  if (x.rank() < 2 || x.dtype != DType::kFloat32 ||
      ((*x.shape)[1] >= 0 && (*x.shape)[1] != channels))
    return false;
  Shape shape(x.rank() - 1, 1);
  shape[0] = channels;
  const std::string scaled =
      r.Add("Mul", {node.input(0), r.AddConstant(ToTensor(affine->gain).Reshaped(shape))});
  return r.Replace(node, "Add", {scaled, r.AddConstant(ToTensor(affine->shift).Reshaped(shape))});
}

bool FoldGemmFactors(Rewriter& r, Node& node) {
  bool changed = false;
  for (const auto& [name, input] : {std::pair("alpha", 1), std::pair("beta", 2)}) {
    const float factor = node.op.Float(name, 1);
    const Tensor* constant = r.Floats(node.input(input));
    if (factor == 1 || (constant == nullptr && !node.input(input).empty())) continue;
    if (constant != nullptr) {
      Tensor scaled = Clone(*constant);
      for (float& value : scaled.values<float>()) value *= factor;
      r.SetConstantInput(node, input, scaled);
    }
    node.op.attributes.erase(name);
    changed = true;
  }
  return changed;
}

bool FoldNode(Rewriter& r, Node& node) {
  if (node.Is("Gemm")) return FoldGemmFactors(r, node);
  return (node.Is("Add") || node.Is("Sub") || node.Is("Mul") || node.Is("Div")) &&
         FoldArithmetic(r, node);
}

}  // namespace

bool FoldIntoLayers(Graph& graph, PassContext& context) {
  return Rewriter::Run(graph, context, FoldNode);
}

bool FoldIntoLayersWithBatchNorm(Graph& graph, PassContext& context) {
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    return node.Is("BatchNormalization") ? FoldBatchNorm(r, node) : FoldNode(r, node);
  });
}

}  // namespace octet::internal
