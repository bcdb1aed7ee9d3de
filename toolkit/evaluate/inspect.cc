#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "graph/base/files.h"
#include "graph/ir/index.h"
#include "graph/onnx/import.h"
#include "graph/onnx/nibbles.h"
#include "graph/ops/blocked.h"
#include "kernels/portable/evaluate.h"
#include "toolkit/evaluate/evaluate.h"
#include "toolkit/quantize/worst_layers.h"

namespace octet::internal {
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
  std::string name;
};

// Follows an operand back through the nodes that only decode or rearrange it.
StoredWeight FindWeight(const GraphIndex& index, std::string value) {
  StoredWeight weight;
  for (int hop = 0; hop < kMaxWeightHops; ++hop) {
    weight.values = index.graph().Constant(value);
    weight.name = value;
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

// The stored values themselves where their scales are not constants that fit them.
Tensor RealValues(const Graph& graph, const StoredWeight& weight) {
  if (!weight.dequantize) return *weight.values;
  std::vector<Tensor> operands = ConstantInputs(graph, *weight.dequantize);
  operands[0] = *weight.values;
  const auto is_unknown = [](const Tensor& operand) {
    return operand.defined() && !HasData(operand);
  };
  if (std::ranges::any_of(operands, is_unknown)) return *weight.values;
  return Apply(weight.dequantize->op, operands).value_or(*weight.values);
}

WeightInfo Measure(const Graph& graph, const Node& node, const StoredWeight& weight) {
  WeightInfo info{.node = node.name,
                  .operation = node.op.type,
                  .dtype = weight.values->dtype(),
                  .shape = weight.values->shape(),
                  .name = weight.name};
  const Tensor values = Cast(RealValues(graph, weight), DType::kFloat32);
  const auto count = static_cast<double>(std::max<int64_t>(values.size(), 1));
  double squares = 0;
  for (const double value : values.values<float>()) {
    info.zeros += value == 0 ? 1 : 0;
    info.mean += value;
    info.mean_magnitude += std::abs(value);
    squares += value * value;
  }
  info.mean /= count;
  info.mean_magnitude /= count;
  info.standard_deviation = std::sqrt(std::max(squares / count - info.mean * info.mean, 0.0));
  return info;
}

WeightInfo MeasureBlocked(const Node& node, const BlockedMatrix& matrix) {
  Tensor values = Tensor::Uninitialized(DType::kFloat32, {matrix.rows(), matrix.depth});
  for (int64_t row = 0; row < matrix.rows(); ++row)
    matrix.DequantizeRow(row, values.data<float>() + row * matrix.depth);
  WeightInfo info = Measure({}, node, {&values, nullptr, node.input(1)});
  info.dtype = matrix.bits == 4 ? kUint4 : DType::kUint8;
  return info;
}

void AddGraph(const Graph& graph, ModelInfo& info) {
  for (const auto& [name, tensor] : graph.constants)
    info.constant_bytes += static_cast<int64_t>(tensor.bytes());
  const GraphIndex index(graph);
  std::set<const Tensor*> seen;
  for (const Node& node : graph.nodes) {
    ++info.operators[node.op.type];
    if (node.op.type.starts_with("Blocked") && seen.insert(graph.Constant(node.input(1))).second) {
      if (const auto matrix = ParseBlockedMatrix(node.op, ConstantInputs(graph, node)); matrix.ok())
        info.weights.push_back(MeasureBlocked(node, *matrix));
    }
    for (size_t operand : WeightOperands(node)) {
      const StoredWeight weight = FindWeight(index, node.input(operand));
      if (!weight.values || weight.values->rank() < 2 || !seen.insert(weight.values).second)
        continue;
      info.weights.push_back(Measure(graph, node, weight));
    }
  }
}

}  // namespace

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

int64_t BytesOfModel(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return 0;
  const auto file = MappedFile::Open(path);
  if (!file.ok()) return 0;
  std::vector<std::string> external_files;
  // Only a file with this key can have any.
  if ((*file)->bytes().find("location") != std::string_view::npos)
    ImportModelFile(path, &external_files).IgnoreError();
  auto bytes = std::ssize((*file)->bytes());
  for (const std::string& other : std::set(external_files.begin(), external_files.end())) {
    const auto size = std::filesystem::file_size(other, error);
    if (!error) bytes += static_cast<int64_t>(size);
  }
  return bytes;
}

}  // namespace octet::internal
