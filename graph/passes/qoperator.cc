#include "graph/passes/qoperator.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "graph/base/rounding.h"
#include "graph/ops/activation.h"
#include "graph/passes/rewriter.h"

namespace octet::internal {
namespace {

// The 8-bit side of a Q or DQ node.
struct Grid {
  const Node* node;
  DType dtype;
  std::vector<float> scales;
  int32_t zero_point;  // Runtimes want the same for all channels.
};

// `channel_axis` is the one along which scales may differ, if any.
std::optional<Grid> ReadGrid(const Rewriter& r, const Node* node,
                             std::optional<int> channel_axis = std::nullopt) {
  const Tensor* scale = node != nullptr ? r.Floats(node->input(1)) : nullptr;
  if (scale == nullptr || scale->size() == 0 || node->op.Int("block_size") != 0)
    return std::nullopt;
  const ValueInfo x = r.Info(node->input(0));
  if (scale->size() > 1 &&
      (x.rank() < 1 ||
       NormalizeAxis(node->op.Int("axis", 1), x.rank()).value_or(-1) != channel_axis))
    return std::nullopt;
  Grid grid{node, x.dtype, ToFloats(*scale), 0};
  if (node->Is("QuantizeLinear"))
    grid.dtype =
        static_cast<DType>(node->op.Int("output_dtype", static_cast<int64_t>(DType::kUint8)));
  if (node->input(2).empty()) return grid;
  const Tensor* zero_point = r.Constant(node->input(2));
  const Shape zeros = zero_point != nullptr ? ToInts(*zero_point) : Shape();
  if (zeros.empty() || std::ranges::count(zeros, zeros[0]) != std::ssize(zeros))
    return std::nullopt;
  grid.dtype = zero_point->dtype();
  grid.zero_point = static_cast<int32_t>(zeros[0]);
  return grid;
}

std::optional<Grid> ReadOperand(const Rewriter& r, const Node& layer, size_t input,
                                std::optional<int> channel_axis = std::nullopt) {
  return ReadGrid(r, r.Producer(layer.input(input), "DequantizeLinear"), channel_axis);
}

bool SaturationEnforces(const Rewriter& r, const Node& clip, const Grid& output) {
  const std::optional<Activation> bounds =
      AsActivation(clip.op, ConstantInputs(r.index().graph(), clip));
  if (!bounds || bounds->kind != Activation::kClip) return false;
  const int32_t low = output.dtype == DType::kInt8 ? -128 : 0;
  const auto level = [&](float value) {
    return RoundAndSaturate(value / output.scales[0], output.zero_point, low, low + 255);
  };
  return level(bounds->alpha) == low && level(bounds->beta) == low + 255;
}

// QLinearConv has no scale for its bias: it must be the input's times the weights'.
bool IsAccumulatorGrid(const Grid& bias, const Grid& x, const Grid& weights) {
  if (bias.dtype != DType::kInt32 || bias.zero_point != 0) return false;
  for (size_t i = 0; i < std::max(bias.scales.size(), weights.scales.size()); ++i) {
    const float wanted = x.scales[0] * weights.scales[i % weights.scales.size()];
    if (!(std::abs(bias.scales[i % bias.scales.size()] - wanted) <= 1e-6F * wanted)) return false;
  }
  return true;
}

void AppendParameters(Rewriter& r, const Grid& grid, std::vector<std::string>& inputs) {
  const std::string& scale = grid.node->input(1);
  const std::string& zero_point = grid.node->input(2);
  inputs.push_back(scale);
  inputs.push_back(zero_point.empty()
                       ? r.AddConstant(Tensor(grid.dtype, r.Constant(scale)->shape()))
                       : zero_point);
}

bool ConvertLayer(Rewriter& r, Node& quantize) {
  const std::optional<Grid> output = ReadGrid(r, &quantize);
  const Node* layer = r.SoleProducer(quantize.input(0));
  if (!output || !IsByte(output->dtype) || layer == nullptr) return false;
  std::vector<const Node*> parts = {layer};
  if (SaturationEnforces(r, *layer, *output))
    layer = parts.emplace_back(r.SoleProducer(layer->input(0)));
  if (layer == nullptr || !(layer->Is("Conv") || layer->Is("MatMul"))) return false;

  const bool is_matrix = r.Info(layer->input(1)).rank() == 2;
  const std::optional<Grid> x = ReadOperand(r, *layer, 0);
  const std::optional<Grid> weights = ReadOperand(r, *layer, 1,
                                                  layer->Is("Conv") ? 0
                                                  : is_matrix       ? std::optional(1)
                                                                    : std::nullopt);
  if (!x || !weights || x->dtype != output->dtype ||
      (weights->dtype != DType::kInt8 && weights->dtype != x->dtype))
    return false;
  const std::optional<Grid> bias = ReadOperand(r, *layer, 2, 0);
  if (!layer->input(2).empty() && (!bias || !IsAccumulatorGrid(*bias, *x, *weights))) return false;

  std::vector<std::string> inputs;
  for (const Grid& operand : {*x, *weights}) {
    inputs.push_back(operand.node->input(0));
    AppendParameters(r, operand, inputs);
  }
  AppendParameters(r, *output, inputs);
  if (bias) inputs.push_back(bias->node->input(0));
  r.TakeName(quantize, *layer);
  return r.Replace(quantize, {"QLinear" + layer->op.type, layer->op.attributes}, inputs, parts);
}

}  // namespace

int ConvertToQLinear(Graph& graph) {
  PassContext context(graph);
  context.shapes = KnownShapes(graph);
  int count = 0;
  RewriteEverywhere(graph, context, [&](Rewriter& r, Node& node) {
    const bool converted = node.Is("QuantizeLinear") && ConvertLayer(r, node);
    count += converted ? 1 : 0;
    return converted;
  });
  return count;
}

}  // namespace octet::internal
