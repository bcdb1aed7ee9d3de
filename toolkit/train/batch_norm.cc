#include "toolkit/train/batch_norm.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/ir/builder.h"
#include "graph/ir/index.h"
#include "graph/passes/dead_code.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

bool CanFold(const Node& layer, const Node& norm, const Variables& variables) {
  const auto is_variable = [&](const std::string& name) { return variables.Find(name) != nullptr; };
  const Variable* weight = variables.Find(layer.input(1));
  const Variable* bias = variables.Find(layer.input(2));
  if (!(layer.Is("Conv") || layer.Is("ConvTranspose") || layer.Is("Gemm")) || weight == nullptr ||
      weight->role != Variable::kWeight)
    return false;
  if (norm.outputs.size() != 1 ||
      !std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_variable))
    return false;
  const int64_t channels = weight->value.shape()[OutputAxisOf(layer)];
  const auto has_channels = [&](const std::string& name) {
    return variables.Find(name)->value.shape() == Shape{channels};
  };
  return std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), has_channels) &&
         (layer.input(2).empty() || (bias != nullptr && has_channels(bias->name)));
}

void Fold(const Node& norm, const std::vector<float>& gains, Node& layer, GraphBuilder& builder) {
  const Graph& graph = builder.graph();
  Tensor weights = Clone(*graph.Constant(layer.input(1)));
  ApplyGains(gains, OutputAxisOf(layer), weights);
  std::vector<float> bias = ToFloats(*graph.Constant(norm.input(2)));
  const auto* mean = graph.Constant(norm.input(3))->data<float>();
  const Tensor* own = graph.Constant(layer.input(2));
  for (size_t c = 0; c < bias.size(); ++c)
    bias[c] += gains[c] *
               ((own == nullptr ? 0 : layer.op.Float("beta", 1) * own->data<float>()[c]) - mean[c]);
  layer.op.attributes.erase("beta");
  layer.inputs = {layer.input(0), builder.Constant(layer.input(1) + "/folded", weights),
                  builder.Constant(layer.name + "/folded_bias", MakeVector(bias))};
  layer.outputs = norm.outputs;
  layer.Absorb(norm);
}

}  // namespace

LayerNorms FindLayerNorms(const Graph& graph, const Variables& variables) {
  const GraphIndex index(graph);
  LayerNorms norms;
  for (const Node& node : graph.nodes) {
    const Node* norm = index.SoleConsumer(node.output(), "BatchNormalization");
    if (norm != nullptr && CanFold(node, *norm, variables)) norms[node.name] = *norm;
  }
  return norms;
}

std::vector<float> FoldingGains(const Node& norm, const Variables& variables, Snapshot snapshot) {
  std::vector<float> gains = ToFloats(ValueOf(*variables.Find(norm.input(1)), snapshot));
  const auto* variance = ValueOf(*variables.Find(norm.input(4)), snapshot).data<float>();
  for (float& gain : gains) gain /= std::sqrt(*variance++ + norm.op.Float("epsilon", 1e-5F));
  return gains;
}

void ApplyGains(std::span<const float> gains, int axis, Tensor& weights) {
  const AxisSplit split(weights.shape(), axis);
  auto* weight = weights.data<float>();
  for (int64_t line = 0; line < split.outer * split.extent; ++line) {
    for (int64_t i = 0; i < split.inner; ++i) *weight++ *= gains[line % split.extent];
  }
}

Graph FoldedWithVariables(const Graph& graph, const LayerNorms& norms, const Variables& variables,
                          Snapshot snapshot) {
  Graph folded = WithVariables(graph, variables, snapshot);
  NamePool names(folded);
  GraphBuilder builder(folded, names);
  std::set<std::string> gone;
  for (Node& node : folded.nodes) {
    const auto found = norms.find(node.name);
    if (found == norms.end()) continue;
    Fold(found->second, FoldingGains(found->second, variables, snapshot), node, builder);
    gone.insert(found->second.name);
  }
  std::erase_if(folded.nodes, [&](const Node& node) { return gone.contains(node.name); });
  RemoveDeadCode(folded);
  return folded;
}

}  // namespace octet::internal
