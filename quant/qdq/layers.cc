#include "quant/qdq/layers.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "quant/qdq/rules.h"

namespace octet::internal {
namespace {

constexpr int64_t kSmallestTable = 1 << 16;

bool AllOnes(const Shape& values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 1; });
}

bool IsChannelVector(const Tensor& bias, int64_t channels) {
  return bias.size() == 1 || (bias.size() == channels && bias.shape().back() == channels);
}

std::string WeightObstacle(const Tensor* weights, const Node& node) {
  if (weights == nullptr)
    return node.Is("MatMul") ? "its second operand is not a constant"
                             : "its weights are not constant";
  if (weights->dtype() != DType::kFloat32)
    return absl::StrCat("its weights are ", Name(weights->dtype()));
  if (weights->size() == 0) return "its weights are empty";
  if (!std::ranges::all_of(weights->values<float>(),
                           [](float value) { return std::isfinite(value); }))
    return "its weights are not all finite";
  return "";
}

std::string DescribeConvolution(Layer& layer) {
  const Operator& op = layer.node().op;
  const Shape& shape = layer.weights.shape();
  const int64_t groups = op.Int("group", 1);
  if (shape.size() < 3 || groups < 1 || shape[0] % groups != 0)
    return "its weights have the wrong shape";
  const bool transposed = layer.kind == Layer::kConvTranspose;
  layer.geometry = {
      .input_channels = transposed ? shape[0] / groups : shape[1],
      .output_channels = transposed ? shape[1] : shape[0] / groups,
      .groups = groups,
      .kernel = {shape.begin() + 2, shape.end()},
      .unit_steps = !transposed && AllOnes(op.Ints("strides")) && AllOnes(op.Ints("dilations"))};
  return transposed && groups > 1 ? "a grouped transposed convolution has no int8 form" : "";
}

std::string DescribeLinear(Layer& layer) {
  const Operator& op = layer.node().op;
  const Shape& shape = layer.weights.shape();
  if (shape.size() != 2) return "its weights are not a matrix";
  const bool transposed = op.Int("transB") != 0;
  layer.geometry = {.input_channels = shape[transposed ? 1 : 0],
                    .output_channels = shape[transposed ? 0 : 1]};
  return op.Int("transA") != 0 ? "its input is transposed" : "";
}

std::string DescribeRecurrent(Layer& layer, const Graph& graph) {
  const Shape& shape = layer.weights.shape();
  const Tensor* recurrence = graph.Constant(layer.node().input(2));
  if (std::string obstacle = WeightObstacle(recurrence, layer.node()); !obstacle.empty())
    return obstacle;
  if (shape.size() != 3 || recurrence->rank() != 3) return "its weights have the wrong shape";
  layer.geometry = {.input_channels = shape[0] * (shape[2] + recurrence->shape()[2]),
                    .output_channels = shape[1]};
  return "";
}

// Fills in the weights and the geometry, and returns the obstacle.
std::string Describe(Layer& layer, const Graph& graph) {
  const Node& node = layer.node();
  const Tensor* weights = graph.Constant(node.input(layer.kind == Layer::kEmbedding ? 0 : 1));
  std::string obstacle = WeightObstacle(weights, node);
  if (!obstacle.empty()) return obstacle;
  layer.weights = *weights;
  if (layer.kind == Layer::kEmbedding) return "";
  if (layer.kind == Layer::kRecurrent) return DescribeRecurrent(layer, graph);
  obstacle = layer.is_convolution() ? DescribeConvolution(layer) : DescribeLinear(layer);
  if (!obstacle.empty()) return obstacle;
  for (const std::string& name : {node.input(2), layer.group.bias}) {
    if (name.empty()) continue;
    const Tensor* bias = graph.Constant(name);
    if (bias == nullptr ||
        (name == node.input(2) && !IsChannelVector(*bias, layer.output_channels())))
      return "its bias is not a constant for each channel";
    if (std::ranges::any_of(ToFloats(*bias), [](float value) { return !std::isfinite(value); }))
      return "its bias is not finite";
  }
  return "";
}

std::optional<Layer::Kind> KindOf(const Node& node, const Graph& graph) {
  if (node.Is("Conv")) return Layer::kConv;
  if (node.Is("ConvTranspose")) return Layer::kConvTranspose;
  if (node.Is("Gemm") || node.Is("MatMul")) return Layer::kLinear;
  if (node.Is("LSTM") || node.Is("GRU")) return Layer::kRecurrent;
  const Tensor* table =
      node.Is("Gather") && node.op.Int("axis") == 0 ? graph.Constant(node.input(0)) : nullptr;
  if (table != nullptr && table->rank() == 2 && table->size() >= kSmallestTable)
    return Layer::kEmbedding;
  return std::nullopt;
}

double MultiplyAdds(const Layer& layer, const FloatModel& model) {
  if (layer.kind == Layer::kEmbedding) return 0;
  const Statistics& statistics = model.statistics();
  const Shape* input = model.ShapeOf(layer.input());
  const Shape* output = model.ShapeOf(layer.node().output());
  const double calls = statistics.probe_samples;
  if (layer.weights.rank() != 2) {
    const bool known =
        layer.kind == Layer::kLinear && input != nullptr && output != nullptr && !input->empty();
    if (known) return static_cast<double>(Product(*output)) * input->back() / calls;
  }
  const double each =
      static_cast<double>(layer.output_channels()) * layer.geometry.input_channels * layer.taps();
  if (layer.kind == Layer::kRecurrent)
    return input != nullptr && input->size() == 3 ? each * (*input)[0] * (*input)[1] / calls : each;
  if (statistics.shapes.empty()) return each;
  if (layer.kind == Layer::kConvTranspose && input != nullptr)
    return each * Product(*input) / layer.input_channels() / calls;
  // A nested layer may run on some samples only, or many times for each.
  const TensorStatistics* seen =
      layer.is_nested ? model.StatisticsOf(layer.group.output()) : nullptr;
  if (seen != nullptr) return each * seen->count() / layer.output_channels() / statistics.samples;
  return output == nullptr ? 0 : each * Product(*output) / layer.output_channels() / calls;
}

std::vector<Layer> FindLayers(const GraphIndex& index, const FloatModel& model) {
  const Graph& graph = index.graph();
  std::unordered_map<const Node*, FusionGroup> groups;
  for (FusionGroup& group :
       FindFusionGroups(index, [&](const std::string& value) { return model.ShapeOf(value); }))
    groups[group.nodes.front()] = std::move(group);
  std::vector<Layer> layers;
  for (const Node& node : graph.nodes) {
    const auto kind = KindOf(node, graph);
    if (!kind) continue;
    Layer& layer = layers.emplace_back(
        Layer{.kind = *kind, .graph = &graph, .is_nested = &graph != &model.graph()});
    layer.group = groups.contains(&node) ? groups[&node] : FusionGroup{.nodes = {&node}};
    layer.obstacle = Describe(layer, graph);
    const Shape* output = model.ShapeOf(node.output());
    if (layer.is_convolution() && output != nullptr && output->size() > 2)
      layer.geometry.output = {output->begin() + 2, output->end()};
    constexpr double kMostMultiplyAdds = 1e15;
    layer.multiply_adds = std::llround(std::min(MultiplyAdds(layer, model), kMostMultiplyAdds));
  }
  return layers;
}

}  // namespace

bool Layer::is_padded() const {
  if (kind != kConv) return kind == kConvTranspose;
  const Operator& op = node().op;
  if (op.String("auto_pad").starts_with("SAME")) return taps() > 1;
  return std::ranges::any_of(op.Ints("pads"), [](int64_t pad) { return pad != 0; });
}

std::vector<double> Layer::Bias() const {
  std::vector<double> sums(output_channels());
  const auto add = [&](const std::string& value, double factor) {
    if (value.empty()) return;
    const std::vector<float> terms = ToFloats(*graph->Constant(value));
    for (size_t c = 0; c < sums.size(); ++c) sums[c] += factor * terms[c % terms.size()];
  };
  add(node().input(2), node().op.Float("beta", 1));
  add(group.bias, 1);
  return sums;
}

FloatModel::FloatModel(Graph graph, Statistics statistics)
    : graph_(std::move(graph)), statistics_(std::move(statistics)) {
  ForEachGraph(graph_, [this](const Graph& each) { scopes_.emplace_back(each); });
  for (Scope& scope : scopes_) {
    scope.layers = FindLayers(scope.index, *this);
    for (const Layer& layer : scope.layers) layers_.push_back(&layer);
  }
}

const Shape* FloatModel::ShapeOf(const std::string& value) const {
  const auto found = statistics_.shapes.find(value);
  return found == statistics_.shapes.end() ? nullptr : &found->second;
}

const TensorStatistics* FloatModel::StatisticsOf(const std::string& value) const {
  const auto found = statistics_.tensors.find(value);
  if (found == statistics_.tensors.end() || found->second.min() > found->second.max())
    return nullptr;
  return &found->second;
}

const TensorStatistics* FloatModel::InputChannelsOf(const Layer& layer) const {
  const TensorStatistics* input = StatisticsOf(layer.input());
  const bool fits = input != nullptr && input->axis == layer.channel_axis() &&
                    static_cast<int64_t>(input->channels.size()) == layer.input_channels();
  return fits ? input : nullptr;
}

const Scope& FloatModel::ScopeOf(const Graph& graph) const {
  return *std::ranges::find(scopes_, &graph, [](const Scope& scope) { return &scope.graph(); });
}

std::vector<ObservedValue> ValuesToObserve(const FloatModel& model) {
  // Wider tensors get one histogram for all channels.
  constexpr int64_t kMostChannels = 1 << 15;
  std::vector<ObservedValue> observations;
  std::unordered_set<std::string> known;
  const auto observe = [&](const std::string& value, int64_t channels, int axis) {
    if (known.insert(value).second)
      observations.push_back({value, channels > kMostChannels ? 1 : channels, axis});
  };
  for (const Layer* layer : model.layers()) {
    if (layer->can_be_static())
      observe(layer->input(), layer->input_channels(), layer->channel_axis());
  }
  for (const Scope& scope : model.scopes()) {
    for (const std::string& value : OtherQuantizableValues(scope, model))
      observe(value, (*model.ShapeOf(value))[1], 1);
  }
  // These show whether a nested layer ever ran, and whether the data itself is sound.
  for (const Layer* layer : model.layers()) {
    if (layer->can_be_static() && layer->is_nested) observe(layer->group.output(), 1, 1);
  }
  for (const Port& port : model.graph().inputs) {
    if (port.dtype == DType::kFloat32) observe(port.name, 1, 1);
  }
  return observations;
}

}  // namespace octet::internal
