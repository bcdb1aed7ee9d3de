#include "graph/passes/known_shapes.h"

#include <algorithm>
#include <utility>

#include "graph/base/limits.h"
#include "graph/passes/partial_rules.h"

namespace octet::internal {
namespace {

constexpr int64_t kMaxTrackedElements = 2 * kMaxRank;

ValueInfo InfoOf(const Tensor& tensor) {
  ValueInfo info{tensor.dtype(), tensor.shape()};
  const bool is_index = tensor.dtype() == DType::kInt64 || tensor.dtype() == DType::kInt32;
  if (is_index && HasData(tensor) && tensor.rank() <= 1 && tensor.size() <= kMaxTrackedElements) {
    const std::vector<int64_t> values = ToInts(tensor);
    info.elements.emplace(values.begin(), values.end());
  }
  return info;
}

// Runs the operator's own shape rule, with `stand_in` for each unknown extent of the first input.
// Gives nothing if that fails, or if anything else is unknown.
std::vector<ValueInfo> InferConcretely(const Graph& graph, const Node& node,
                                       const std::vector<ValueInfo>& inputs, int64_t stand_in) {
  std::vector<Tensor> tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    if (const Tensor* constant = graph.Constant(node.inputs[i])) {
      tensors[i] = *constant;
      continue;
    }
    if (!inputs[i].shape || inputs[i].dtype == DType::kUndefined) return {};
    Shape shape = *inputs[i].shape;
    if (i == 0) std::ranges::replace(shape, -1, stand_in);
    if (std::ranges::count(shape, -1) > 0 || !CheckShape(inputs[i].dtype, shape).ok()) return {};
    tensors[i] = Placeholder(inputs[i].dtype, std::move(shape));
  }
  const auto outputs = InferOutputs(node.op, tensors, node.outputs.size());
  if (!outputs.ok()) return {};
  std::vector<ValueInfo> infos;
  for (const Tensor& output : *outputs) infos.push_back({output.dtype(), output.shape()});
  return infos;
}

// Whether each axis of the outputs depends on no other axis of the first input than its own.
bool WorksAxisByAxis(const Operator& op) {
  constexpr std::string_view kTypes[] = {
      "AveragePool", "Conv",   "ConvInteger", "ConvTranspose", "DepthToSpace", "LpPool", "MaxPool",
      "Pad",         "Resize", "Slice",       "SpaceToDepth",  "Split",        "Tile",   "TopK"};
  return std::ranges::count(kTypes, op.type) > 0 &&
         op.String("keep_aspect_ratio_policy", "stretch") == "stretch";
}

std::vector<ValueInfo> InferAxisByAxis(const Graph& graph, const Node& node,
                                       const std::vector<ValueInfo>& inputs) {
  constexpr int64_t kStandIn = 64;
  const ValueInfo& x = inputs[0];
  const bool is_conv = node.op.type.starts_with("Conv");
  std::vector<ValueInfo> outputs = InferConcretely(graph, node, inputs, kStandIn);
  for (ValueInfo& output : outputs) {
    for (int i = 0; i < std::min(x.rank(), output.rank()); ++i) {
      if ((*x.shape)[i] < 0 && !(is_conv && i == 1)) (*output.shape)[i] = -1;
    }
  }
  if (!outputs.empty()) return outputs;
  ValueInfo first{node.Is("ConvInteger") ? DType::kInt32 : x.dtype};
  if (const int rank = is_conv ? inputs[1].rank() : x.rank(); rank >= 0)
    first.shape = Shape(rank, -1);
  if (node.Is("Conv") && first.rank() > 1) (*first.shape)[1] = inputs[1].shape->front();
  return std::vector<ValueInfo>(node.Is("Split") ? node.outputs.size() : 1, first);
}

}  // namespace

bool ValueInfo::IsStatic() const { return shape && std::ranges::count(*shape, -1) == 0; }

KnownShapes::KnownShapes(const Graph& graph) { AddGraph(graph, true); }

void KnownShapes::AddGraph(const Graph& graph, bool outermost) {
  AddInputs(graph, outermost);
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.op.attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) AddGraph(**subgraph, false);
    }
    AddOutputs(graph, node);
  }
}

void KnownShapes::AddInputs(const Graph& graph, bool outermost) {
  for (const Port& port : graph.inputs)
    values_[port.name] = {port.dtype, outermost ? port.shape : std::nullopt};
}

void KnownShapes::AddOutputs(const Graph& graph, const Node& node) {
  std::vector<ValueInfo> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& value : node.inputs) inputs.push_back(Of(graph, value));
  std::vector<ValueInfo> outputs =
      node.Is("If") ? InferBranches(node) : InferConcretely(graph, node, inputs, -1);
  if (outputs.empty())
    outputs = WorksAxisByAxis(node.op) ? InferAxisByAxis(graph, node, inputs)
                                       : InferPartially(node, inputs);
  for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
    ValueInfo& output = outputs[i];
    if (output.rank() > kMaxRank) output.shape.reset();
    const bool is_short =
        output.IsStatic() && (output.rank() == 0 ||
                              (output.rank() == 1 && output.shape->front() <= kMaxTrackedElements));
    if (i == 0 && is_short) output.elements = InferElements(node, inputs);
    if (output.elements && std::ssize(*output.elements) != Product(*output.shape))
      output.elements.reset();
    if (!node.outputs[i].empty()) values_[node.outputs[i]] = std::move(output);
  }
}

ValueInfo KnownShapes::Of(const Graph& graph, const std::string& value) const {
  if (const Tensor* constant = graph.Constant(value)) return InfoOf(*constant);
  const ValueInfo* found = values_.Find(value);
  return found == nullptr ? ValueInfo() : *found;
}

// What both branches agree on.
std::vector<ValueInfo> KnownShapes::InferBranches(const Node& node) const {
  const Subgraph first = node.op.GraphValue("then_branch");
  const Subgraph second = node.op.GraphValue("else_branch");
  std::vector<ValueInfo> outputs(node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ValueInfo a = Of(*first, first->outputs[i].name);
    const ValueInfo b = Of(*second, second->outputs[i].name);
    if (a.dtype == b.dtype) outputs[i].dtype = a.dtype;
    if (!a.shape || a.rank() != b.rank()) continue;
    Shape& shape = outputs[i].shape.emplace(*a.shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != (*b.shape)[axis]) shape[axis] = -1;
    }
  }
  return outputs;
}

}  // namespace octet::internal
