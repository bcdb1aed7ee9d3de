#include "toolkit/train/pruning/layers.h"

#include <numeric>

#include "graph/ir/builder.h"
#include "graph/ir/index.h"
#include "kernels/portable/strided.h"
#include "toolkit/train/batch_norm.h"

namespace octet::internal {
namespace {

// Exchanges the middle two axes of a tensor that is read as [groups, first, second, taps].
Tensor Swapped(const Tensor& tensor, int64_t groups, int64_t first, int64_t second, int64_t taps) {
  Tensor swapped = Tensor::Uninitialized(tensor.dtype(), {groups, second, first, taps});
  CopyToDense(swapped.shape(), tensor, {{first * second * taps, taps, second * taps, 1}}, swapped);
  return swapped;
}

// The input of a node that holds a layer's bias, or would. A MatMul gets an Add for it.
std::string& PlaceOfBias(size_t position, Graph& graph, const Variables& variables,
                         NamePool& names) {
  Node& layer = graph.nodes[position];
  if (!layer.Is("MatMul")) {
    layer.inputs.resize(3);
    return layer.inputs[2];
  }
  const GraphIndex index(graph);
  if (const Node* sum = index.SoleConsumer(layer.output(), "Add")) {
    for (std::string& input : graph.nodes[index.PositionOf(*sum)].inputs) {
      if (variables.Find(input) != nullptr) return input;
    }
  }
  const std::string product = names.Take(layer.output() + "/product");
  Node sum(names.Take(layer.name + "/add_bias"), "Add", {product, ""}, layer.outputs);
  layer.outputs = {product};
  return graph.nodes.insert(graph.nodes.begin() + position + 1, std::move(sum))->inputs[1];
}

// Null for a bias that may not change. Exporters merge equal ones, so a shared one is copied.
Variable* OwnBias(const PrunableLayer& layer, std::string& input, Variables& variables,
                  NamePool& names) {
  Variable* given = variables.Find(input);
  if (!input.empty() && (given == nullptr || !given->learned || given->value.size() != layer.rows))
    return nullptr;
  if (given != nullptr && given->readers == 1) return given;
  if (given != nullptr) --given->readers;
  input = names.Take(layer.node.name + "/bias");
  return &variables.Add(
      {.name = input,
       .value = given != nullptr ? Clone(given->value) : Tensor(DType::kFloat32, {layer.rows}),
       .learned = true,
       .nodes = {layer.node.name},
       .operation = layer.node.op.type,
       .readers = 1});
}

}  // namespace

Tensor PrunableLayer::ToRows(const Tensor& stored) const {
  return (weight->output_axis == 0 ? stored : Swapped(stored, groups, inputs, rows / groups, taps))
      .Reshaped({rows, inputs, taps});
}

Tensor PrunableLayer::FromRows(const Tensor& matrix) const {
  return (weight->output_axis == 0 ? matrix : Swapped(matrix, groups, rows / groups, inputs, taps))
      .Reshaped(weight->value.shape());
}

std::vector<float> PrunableLayer::MeanResponse(const Tensor& change,
                                               std::span<const float> means) const {
  std::vector<float> responses(rows);
  for (int64_t row = 0; row < rows && !means.empty(); ++row) {
    const std::span<const float> own = change.values<float>().subspan(row * columns(), columns());
    const float* mean = &means[row / (rows / groups) * columns()];
    responses[row] = static_cast<float>(std::inner_product(own.begin(), own.end(), mean, 0.0));
  }
  return responses;
}

void PrunableLayer::Replace(const Tensor& fitted, std::span<const float> means,
                            Variables& variables) const {
  const std::vector<float> before = MeanResponse(ToRows(weight->value), means);
  const std::vector<float> after = MeanResponse(fitted, means);
  CopyAllBytes(FromRows(fitted), weight->value);
  if (bias == nullptr) return;
  // Batch statistics remove the mean by themselves, so it is the running mean that has to follow.
  auto* offsets = (norm ? variables.Find(norm->input(3)) : bias)->value.data<float>();
  for (int64_t row = 0; row < rows; ++row)
    offsets[row] += norm ? after[row] - before[row] : before[row] - after[row];
}

std::vector<PrunableLayer> FindPrunableLayers(std::span<Variable* const> weights, bool with_biases,
                                              Graph& graph, Variables& variables) {
  const LayerNorms norms = FindLayerNorms(graph, variables);
  NamePool names = NamesOf(graph, variables);
  std::vector<PrunableLayer> layers;
  for (Variable* weight : weights) {
    const auto reader = std::ranges::find_if(graph.nodes, [&](const Node& node) {
      return IsLayer(node) && node.input(1) == weight->name;
    });
    PrunableLayer& layer =
        layers.emplace_back(PrunableLayer{*reader, weight, reader->op.Int("group", 1)});
    const Operator& op = layer.node.op;
    const Shape& shape = weight->value.shape();
    layer.rows = weight->output_axis == 0 ? shape[0] : shape[1] * layer.groups;
    layer.inputs = weight->output_axis == 0 ? shape[1] : shape[0] / layer.groups;
    layer.taps = Product(shape, 2);
    layer.can_be_fitted = weight->readers == 1 && op.Int("transA") == 0;
    if (!with_biases || !layer.can_be_fitted || op.Float("alpha", 1) != 1 ||
        op.Float("beta", 1) != 1)
      continue;
    if (const auto norm = norms.find(layer.node.name); norm == norms.end()) {
      layer.bias =
          OwnBias(layer, PlaceOfBias(reader - graph.nodes.begin(), graph, variables, names),
                  variables, names);
    } else if (Variable* shift = variables.Find(norm->second.input(2)); shift->learned) {
      layer.bias = shift;
      layer.norm = norm->second;
    }
  }
  return layers;
}

}  // namespace octet::internal
