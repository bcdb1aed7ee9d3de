#include "engine/lowering/specialize.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/str_join.h"
#include "graph/ir/index.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

bool ReadsAsWeights(const Node& node, const std::string& value) {
  if (node.Is("Gather")) return node.input(0) == value && node.input(1) != value;
  if (node.Is("LSTM") || node.Is("GRU") || node.Is("RNN"))
    return node.input(1) == value || node.input(2) == value;
  const bool layer =
      node.Is("Conv") || node.Is("ConvTranspose") || node.Is("Gemm") || node.Is("MatMul");
  return layer && node.input(1) == value && node.input(2) != value;
}

bool CanFold(const Node& node, Inputs inputs, const GraphIndex& index) {
  const uint32_t traits = FindDefinition(node.op.type)->traits;
  if ((traits & OpDefinition::kShapeOnly) != 0) return true;
  const auto is_known = [](const Tensor& input) { return !input.defined() || HasData(input); };
  return (traits & OpDefinition::kRandom) == 0 && std::ranges::all_of(inputs, is_known) &&
         !DecodesWeights(node, inputs, index.Consumers(node.output()));
}

void DropDeadNodes(Graph& graph) {
  std::unordered_set<std::string> needed;
  for (const Port& port : graph.outputs) needed.insert(port.name);
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](const std::string& value) {
      return !value.empty() && needed.contains(value);
    };
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

}  // namespace

bool DecodesWeights(const Node& node, Inputs inputs, std::span<const Node* const> readers) {
  const bool decodes =
      node.Is("DequantizeLinear")
          ? IsByte(inputs[0].dtype())
          : node.Is("FromPanels") || (node.Is("Cast") && inputs[0].dtype() == DType::kBFloat16);
  return decodes && std::ranges::all_of(readers, [&](const Node* reader) {
           return ReadsAsWeights(*reader, node.output());
         });
}

std::string Describe(const Node& node, Inputs inputs) {
  const auto append = [](std::string* text, const Tensor& input) { *text += Describe(input); };
  return absl::StrCat(Describe(node), " with inputs ", absl::StrJoin(inputs, ", ", append));
}

absl::StatusOr<SpecializedGraph> Specialize(const Graph& graph, std::span<const Tensor> inputs) {
  SpecializedGraph result;
  result.graph.inputs = graph.inputs;
  result.graph.outputs = graph.outputs;
  const auto record = [&](const std::string& name, const Tensor& type) {
    if (name.empty()) return;
    result.types[name] = type;
    if (HasData(type)) result.graph.constants[name] = type;
  };
  for (const auto& [name, value] : graph.constants) record(name, value);
  for (size_t i = 0; i < inputs.size(); ++i) record(graph.inputs[i].name, inputs[i]);

  const GraphIndex index(graph);
  for (const Node& node : graph.nodes) {
    std::vector<Tensor> operands;
    operands.reserve(node.inputs.size());
    for (const std::string& name : node.inputs)
      operands.push_back(name.empty() ? Tensor() : result.types.at(name));
    const bool fold = CanFold(node, operands, index);
    const auto outputs = (fold ? Evaluate : InferOutputs)(node.op, operands, node.outputs.size());
    if (!outputs.ok()) return WithContext(outputs.status(), Describe(node, operands));
    for (size_t i = 0; i < node.outputs.size(); ++i) record(node.outputs[i], (*outputs)[i]);
    if (!fold) result.graph.nodes.push_back(node);
  }
  DropDeadNodes(result.graph);
  return result;
}

}  // namespace octet::internal
