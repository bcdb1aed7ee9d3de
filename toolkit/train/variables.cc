#include "toolkit/train/variables.h"

#include <algorithm>
#include <optional>

#include "graph/ir/builder.h"
#include "graph/ir/index.h"
#include "quant/qdq/matching.h"

namespace octet::internal {
namespace {

std::optional<Variable::Role> RoleOf(const GraphIndex& index, const Node& node, size_t input,
                                     const Tensor& constant) {
  if (IsLayer(node) && input == 1) {
    return constant.rank() == 2 || (constant.rank() > 2 && !node.Is("MatMul")) ? Variable::kWeight
                                                                               : Variable::kOther;
  }
  if (node.Is("BatchNormalization") && input >= 3) return Variable::kStatistic;
  if (input > 0 && (IsLayer(node) || node.Is("PRelu") || node.op.type.ends_with("Normalization")))
    return Variable::kOther;
  if (node.Is("Gather") && input == 0 && constant.rank() == 2) return Variable::kOther;
  if (!node.Is("Add") || constant.rank() == 0 ||
      std::ranges::max(constant.shape()) != constant.size())
    return std::nullopt;
  const Node* layer = index.Producer(node.input(1 - input));
  const bool is_bias =
      layer != nullptr && IsLayer(*layer) && index.graph().Constant(layer->input(1)) != nullptr;
  return is_bias ? std::optional(Variable::kOther) : std::nullopt;
}

// Exporters merge equal constants, such as the ones and zeros of an untrained model. The statistics
// of one node must never be those of another, nor be learned.
void SeparateBatchNorms(Graph& graph) {
  NamePool names(graph);
  GraphBuilder builder(graph, names);
  std::map<std::string, int> uses;
  for (const Node& node : graph.nodes) {
    for (const std::string& input : node.inputs) ++uses[input];
  }
  for (Node& node : graph.nodes) {
    for (size_t i = 1; node.Is("BatchNormalization") && i < node.inputs.size(); ++i) {
      const Tensor* constant = graph.Constant(node.inputs[i]);
      if (constant != nullptr && uses[node.inputs[i]]-- > 1)
        node.inputs[i] = builder.Constant(node.inputs[i], *constant);
    }
  }
}

}  // namespace

void Variable::ApplyMask() {
  if (!mask.defined()) return;
  const auto* keep = mask.data<uint8_t>();
  for (Tensor* tensor : {&value, &average}) {
    auto* bits = tensor->data<uint32_t>();
    const int64_t size = tensor->size();
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) bits[i] &= -static_cast<uint32_t>(keep[i] != 0);
  }
}

Variable& Variables::Add(Variable variable) {
  positions_[variable.name] = all_.size();
  return all_.emplace_back(std::move(variable));
}

const Variable* Variables::Find(const std::string& name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &all_[found->second];
}

Variable* Variables::Find(const std::string& name) {
  return const_cast<Variable*>(std::as_const(*this).Find(name));
}

absl::StatusOr<std::vector<Variable*>> Variables::Match(std::span<const std::string> patterns) {
  // A node stands for each variable.
  Graph stand_ins;
  for (const Variable& variable : all_)
    stand_ins.nodes
        .emplace_back(variable.name, variable.operation, std::vector<std::string>{},
                      std::vector<std::string>{})
        .origins = variable.nodes;
  std::vector<Variable*> matched;
  for (const std::string& pattern : patterns) {
    OCTET_ASSIGN_OR_RETURN(const std::vector<const Node*> nodes, MatchNodes(stand_ins, pattern));
    for (const Node* node : nodes) matched.push_back(Find(node->name));
  }
  return matched;
}

absl::Status Variables::Freeze(std::span<const std::string> patterns) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<Variable*> frozen, Match(patterns));
  for (Variable* variable : frozen) variable->learned = false;
  return absl::OkStatus();
}

bool IsLayer(const Node& node) {
  return node.Is("Conv") || node.Is("ConvTranspose") || node.Is("Gemm") || node.Is("MatMul");
}

NamePool NamesOf(Graph graph, const Variables& variables) {
  for (const Variable& variable : variables) graph.inputs.push_back({variable.name});
  return NamePool(graph);
}

int OutputAxisOf(const Node& layer) {
  return layer.Is("Conv") || layer.op.Int("transB") != 0 ? 0 : 1;
}

Variables TakeVariables(Graph& graph) {
  SeparateBatchNorms(graph);
  Variables variables;
  const GraphIndex index(graph);
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::string& name = node.inputs[i];
      const Tensor* constant = graph.Constant(name);
      if (constant == nullptr || constant->dtype() != DType::kFloat32 || constant->size() == 0)
        continue;
      const std::optional<Variable::Role> role = RoleOf(index, node, i, *constant);
      if (!role) continue;
      Variable* variable = variables.Find(name);
      if (variable == nullptr)
        variable = &variables.Add({.name = name,
                                   .role = *role,
                                   .value = *constant,
                                   .learned = role != Variable::kStatistic});
      if (role == Variable::kWeight) {
        variable->role = *role;
        variable->output_axis = OutputAxisOf(node);
      }
      ++variable->readers;
      variable->operation = node.op.type;
      variable->nodes.push_back(node.name);
      variable->nodes.insert(variable->nodes.end(), node.origins.begin(), node.origins.end());
    }
  }
  for (Variable& variable : variables) {
    graph.constants.erase(variable.name);
    variable.value = Clone(variable.value);
  }
  return variables;
}

const Tensor& ValueOf(const Variable& variable, Snapshot snapshot) {
  return snapshot == Snapshot::kAverage && variable.average.defined() ? variable.average
                                                                      : variable.value;
}

Graph WithVariables(Graph graph, const Variables& variables, Snapshot snapshot) {
  for (const Variable& variable : variables) {
    if (variable.readers > 0) graph.constants[variable.name] = Clone(ValueOf(variable, snapshot));
  }
  return graph;
}

void UpdateAverages(Variables& variables, double decay) {
  const auto share = static_cast<float>(1 - decay);
  for (Variable& variable : variables) {
    auto* average = variable.average.data<float>();
    const auto* value = variable.value.data<float>();
    const int64_t size = variable.average.size();
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) average[i] += share * (value[i] - average[i]);
  }
}

bool IsFinite(const Tensor& floats) {
  constexpr uint32_t kExponent = 0x7f800000;
  const auto* bits = floats.data<uint32_t>();
  const int64_t size = floats.size();
  uint32_t found = 0;
#pragma omp simd reduction(| : found)
  for (int64_t i = 0; i < size; ++i)
    found |= static_cast<uint32_t>((bits[i] & kExponent) == kExponent);
  return found == 0;
}

}  // namespace octet::internal
