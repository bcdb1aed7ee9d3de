#include "octet/inspect.h"

#include <algorithm>
#include <set>

#include "engine/api/boundary.h"
#include "graph/ir/index.h"
#include "graph/onnx/import.h"
#include "quant/api/evaluation/worst_layers.h"

namespace octet {
namespace internal {
namespace {

constexpr int kMaxWeightHops = 8;

std::vector<size_t> WeightOperands(const Node& node) {
  if (node.Is("Gather")) return {0};
  if (node.Is("LSTM") || node.Is("GRU") || node.Is("RNN")) return {1, 2};
  if (node.Is("MatMul") || node.Is("Gemm") || node.Is("MatMulInteger")) return {0, 1};
  if (node.op.type.starts_with("Conv") || node.Is("DynamicLinear")) return {1};
  return {};
}

struct StoredWeight {
  const Tensor* values = nullptr;
  const Node* dequantize = nullptr;
};

// Follows an operand back through the nodes that only decode or rearrange it.
StoredWeight FindWeight(const GraphIndex& index, std::string value) {
  StoredWeight weight;
  for (int hop = 0; hop < kMaxWeightHops; ++hop) {
    weight.values = index.graph().Constant(value);
    const Node* node = index.Producer(value);
    if (weight.values || !node) break;
    const bool keeps_values =
        std::ranges::any_of(std::array{"Cast", "Identity", "Transpose", "Reshape", "QuantizeLinear",
                                       "DequantizeLinear"},
                            [&](const char* type) { return node->Is(type); });
    if (!keeps_values) break;
    weight.dequantize = node->Is("DequantizeLinear") ? node : nullptr;
    value = node->input(0);
  }
  return weight;
}

int64_t CountZeros(const Graph& graph, const StoredWeight& weight) {
  const std::vector<float> values = ToFloats(*weight.values);
  const Tensor* zero_point =
      weight.dequantize ? graph.Constant(weight.dequantize->input(2)) : nullptr;
  if (!zero_point || zero_point->size() == 0) return std::ranges::count(values, 0.0F);
  const std::vector<float> zeros = ToFloats(*zero_point);
  const int axis =
      NormalizeAxis(weight.dequantize->op.Int("axis", 1), weight.values->rank()).value_or(0);
  const size_t inner = Product(weight.values->shape(), axis + 1);
  int64_t count = 0;
  for (size_t i = 0; i < values.size(); ++i) count += values[i] == zeros[i / inner % zeros.size()];
  return count;
}

void AddGraph(const Graph& graph, ModelInfo& info) {
  for (const auto& [name, tensor] : graph.constants)
    info.constant_bytes += static_cast<int64_t>(tensor.bytes());
  const GraphIndex index(graph);
  std::set<const Tensor*> seen;
  for (const Node& node : graph.nodes) {
    ++info.operators[node.op.type];
    for (size_t operand : WeightOperands(node)) {
      const StoredWeight weight = FindWeight(index, node.input(operand));
      if (!weight.values || weight.values->rank() < 2 || !seen.insert(weight.values).second)
        continue;
      info.weights.push_back({node.name, node.op.type, weight.values->dtype(),
                              weight.values->shape(), CountZeros(graph, weight)});
    }
  }
}

absl::StatusOr<ModelInfo> InspectFile(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const Graph graph, ImportModelFile(path));
  ModelInfo info{.metadata = graph.metadata};
  if (const auto record = info.metadata.extract(kWorstLayersKey))
    info.worst_layers = ParseWorstLayers(record.mapped());
  for (const Port& port : graph.inputs) info.inputs.push_back({port.name, port.dtype, port.shape});
  for (const Port& port : graph.outputs)
    info.outputs.push_back({port.name, port.dtype, port.shape});
  ForEachGraph(graph, [&](const Graph& part) { AddGraph(part, info); });
  return info;
}

}  // namespace
}  // namespace internal

Result<ModelInfo> Inspect(const std::string& model_path) {
  return internal::AtBoundary([&] { return internal::InspectFile(model_path); });
}

}  // namespace octet
