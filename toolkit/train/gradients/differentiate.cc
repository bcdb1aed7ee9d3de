#include "toolkit/train/gradients/differentiate.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

constexpr std::string_view kRemedy =
    "; freeze the weights before it, or train a model that ends there";

const std::map<std::string_view, const GradientRule*>& Rules() {
  static const auto rules = [] {
    std::map<std::string_view, const GradientRule*> all;
    for (GradientRules family : {AttentionGradients(), BinaryGradients(), ConvGradients(),
                                 MatMulGradients(), MovementGradients(), NormalizationGradients(),
                                 PoolGradients(), ReduceGradients(), UnaryGradients()}) {
      for (const GradientRule& rule : family) all[rule.type] = &rule;
    }
    return all;
  }();
  return rules;
}

absl::Status NoGradient(const Node& node) {
  return Unsupported(Describe(node), " lies between a weight and the loss, and has no gradient",
                     kRemedy);
}

class Differentiator {
 public:
  Differentiator(SpecializedGraph& target, const std::vector<std::string>& parameters)
      : forward_(target.graph.nodes),
        emitter_(target),
        varying_(parameters.begin(), parameters.end()) {
    for (const Node& node : forward_) {
      if (!ReadsVarying(node)) continue;
      for (const std::string& output : node.outputs) {
        if (IsFloat(emitter_.Type(output).dtype())) varying_.insert(output);
      }
    }
  }

  absl::Status Run(const std::string& loss) {
    gradients_[loss] = emitter_.Expand(emitter_.Scalar(1), emitter_.ShapeOf(loss));
    for (auto node = forward_.rbegin(); node != forward_.rend(); ++node)
      OCTET_RETURN_IF_ERROR(Visit(*node));
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> GradientOf(const std::string& parameter) {
    emitter_.SetOrigin(parameter);
    // Two parameters may share a gradient, and each needs a name of its own.
    if (gradients_.contains(parameter)) return emitter_.Emit("Identity", {gradients_[parameter]});
    if (obstacles_.contains(parameter)) return NoGradient(*obstacles_[parameter]);
    return "";
  }

 private:
  bool ReadsVarying(const Node& node) const {
    return std::ranges::any_of(node.inputs,
                               [&](const std::string& input) { return varying_.contains(input); });
  }

  absl::Status Visit(const Node& node) {
    Backward backward{.node = node, .dx = std::vector<std::string>(node.inputs.size())};
    const Node* obstacle = nullptr;
    for (const std::string& output : node.outputs) {
      backward.dys.push_back(gradients_.contains(output) ? gradients_[output] : "");
      if (obstacles_.contains(output)) obstacle = obstacles_[output];
    }
    for (const std::string& input : node.inputs) {
      backward.inputs.push_back(emitter_.Type(input));
      backward.wanted.push_back(varying_.contains(input));
    }
    const bool has_gradient = std::ranges::count(backward.dys, "") < std::ssize(backward.dys);
    if (has_gradient && ReadsVarying(node)) OCTET_RETURN_IF_ERROR(Apply(backward));
    if (!has_gradient && obstacle == nullptr) return absl::OkStatus();

    // The loss also depends on what it gets no gradient to, such as the input of an ArgMax.
    if (obstacle == nullptr || !varying_.contains(node.output())) obstacle = &node;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (backward.dx[i].empty() && !node.inputs[i].empty()) obstacles_[node.inputs[i]] = obstacle;
    }
    return absl::OkStatus();
  }

  absl::Status Apply(Backward& backward) {
    const Node& node = backward.node;
    const auto found = Rules().find(node.op.type);
    if (found == Rules().end()) return NoGradient(node);
    const bool first_only = std::all_of(backward.dys.begin() + 1, backward.dys.end(),
                                        [](const std::string& dy) { return dy.empty(); });
    if (!first_only && !found->second->takes_all_outputs) return NoGradient(node);
    emitter_.SetOrigin(node.name);
    found->second->apply(emitter_, backward);
    OCTET_RETURN_IF_ERROR(WithContext(emitter_.status(), "the gradient of " + Describe(node)));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!backward.wanted[i]) continue;
      if (backward.dx[i].empty() || backward.inputs[i].dtype() != DType::kFloat32)
        return NoGradient(node);
      std::string& sum = gradients_[node.inputs[i]];
      sum = sum.empty() ? backward.dx[i] : emitter_.Add(sum, backward.dx[i]);
    }
    return emitter_.status();
  }

  const std::vector<Node> forward_;
  Emitter emitter_;
  std::unordered_set<std::string> varying_;  // Float values that depend on a parameter.
  std::unordered_map<std::string, std::string> gradients_;
  std::unordered_map<std::string, const Node*> obstacles_;
};

}  // namespace

absl::Status CheckShapesAreStatic(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (FindDefinition(node.op.type)->infer != nullptr) continue;
    return Unsupported(Describe(node),
                       " has no gradient, and the shapes after it depend on the data; train a "
                       "model that ends before it");
  }
  return absl::OkStatus();
}

absl::StatusOr<Differentiated> Differentiate(const Graph& graph, std::span<const Tensor> inputs,
                                             const std::string& loss,
                                             const std::vector<std::string>& parameters) {
  OCTET_RETURN_IF_ERROR(CheckShapesAreStatic(graph));
  OCTET_ASSIGN_OR_RETURN(SpecializedGraph target, Specialize(graph, inputs));
  Differentiator differentiator(target, parameters);
  OCTET_RETURN_IF_ERROR(differentiator.Run(loss));
  Differentiated result;
  for (const std::string& parameter : parameters) {
    OCTET_ASSIGN_OR_RETURN(result.gradients.emplace_back(), differentiator.GradientOf(parameter));
  }
  result.graph = std::move(target.graph);
  return result;
}

std::vector<std::string_view> DifferentiableTypes() {
  std::vector<std::string_view> types;
  for (const auto& [type, rule] : Rules()) types.push_back(type);
  return types;
}

}  // namespace octet::internal
