#include "quant/qdq/rules.h"

#include <algorithm>
#include <numeric>

namespace octet::internal {
namespace {

struct TableRow {
  std::string_view type;
  OperatorRule::Role role;
};

// Activations are kArithmetic too. RuleOf refines these by attributes and shapes.
constexpr TableRow kRoles[] = {
    {"Add", OperatorRule::kArithmetic},
    {"AveragePool", OperatorRule::kArithmetic},
    {"Concat", OperatorRule::kMove},
    {"DepthToSpace", OperatorRule::kMove},
    {"Div", OperatorRule::kArithmetic},
    {"Flatten", OperatorRule::kMove},
    {"GlobalAveragePool", OperatorRule::kGlobalPool},
    {"MaxPool", OperatorRule::kMove},
    {"Mul", OperatorRule::kArithmetic},
    {"Pad", OperatorRule::kMove},
    {"Reshape", OperatorRule::kMove},
    {"Resize", OperatorRule::kMove},
    {"Shape", OperatorRule::kShapeOnly},
    {"Slice", OperatorRule::kMove},
    {"SpaceToDepth", OperatorRule::kMove},
    {"Split", OperatorRule::kMove},
    {"Squeeze", OperatorRule::kMove},
    {"Sub", OperatorRule::kArithmetic},
    {"Transpose", OperatorRule::kMove},
    {"Unsqueeze", OperatorRule::kMove},
};

OperatorRule::Role RoleOf(const Node& node, const Graph& graph) {
  const auto* row = std::ranges::find(kRoles, node.op.type, &TableRow::type);
  if (row == std::end(kRoles))
    return AsActivation(node.op, ConstantInputs(graph, node)) ? OperatorRule::kArithmetic
                                                              : OperatorRule::kFloat;
  if (node.Is("Resize")) {
    if (node.op.String("coordinate_transformation_mode") == "tf_crop_and_resize")
      return OperatorRule::kFloat;
    const std::string mode = node.op.String("mode", "nearest");
    if (mode != "nearest")
      return mode == "linear" ? OperatorRule::kArithmetic : OperatorRule::kFloat;
  }
  if (node.Is("Pad") && !node.input(2).empty()) {
    const Tensor* fill = graph.Constant(node.input(2));
    if (fill == nullptr || ToFloats(*fill) != std::vector<float>{0}) return OperatorRule::kFloat;
  }
  return node.Is("MaxPool") && node.outputs.size() > 1 ? OperatorRule::kFloat : row->role;
}

bool IsBinary(const Node& node) {
  return node.Is("Add") || node.Is("Sub") || node.Is("Mul") || node.Is("Div");
}

// The first channel that a Slice takes, if it takes consecutive ones.
std::optional<int64_t> FirstSlicedChannel(const Node& node, const Graph& graph,
                                          const Shape& input) {
  std::vector<int64_t> operands[5];
  for (const size_t i : {1, 3, 4}) {
    if (node.input(i).empty()) continue;
    const Tensor* constant = graph.Constant(node.input(i));
    if (constant == nullptr) return std::nullopt;
    operands[i] = ToInts(*constant);
  }
  const auto& [data, starts, ends, axes, steps] = operands;
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t axis = i < axes.size() ? axes[i] : static_cast<int64_t>(i);
    if (axis != 1 && axis != 1 - static_cast<int64_t>(input.size())) continue;
    if (i < steps.size() && steps[i] != 1) return std::nullopt;
    return std::clamp<int64_t>(starts[i] < 0 ? starts[i] + input[1] : starts[i], 0, input[1]);
  }
  return 0;
}

}  // namespace

OperatorRule RuleOf(const Node& node, const Scope& scope, const FloatModel& model) {
  OperatorRule rule{RoleOf(node, scope.graph()), {0}};
  if (rule.role == OperatorRule::kFloat || rule.role == OperatorRule::kShapeOnly) return rule;
  const auto is_map = [&](const std::string& value) {
    const Shape* shape = model.ShapeOf(value);
    return shape != nullptr && shape->size() >= 2 && Product(*shape) > 0;
  };
  if (!std::ranges::all_of(node.outputs, is_map)) return {};
  if (node.Is("Concat") || IsBinary(node)) {
    rule.inputs.resize(node.inputs.size());
    std::iota(rule.inputs.begin(), rule.inputs.end(), 0);
  }
  if (IsBinary(node)) {
    std::erase_if(rule.inputs, [&](size_t i) {
      return !is_map(node.input(i)) ||
             *model.ShapeOf(node.input(i)) != *model.ShapeOf(node.output());
    });
    if (node.Is("Mul") && rule.inputs.size() == 1) rule.role = OperatorRule::kGate;
  }
  const bool known =
      std::ranges::all_of(rule.inputs, [&](size_t i) { return is_map(node.input(i)); });
  return known && !rule.inputs.empty() ? rule : OperatorRule{};
}

std::optional<std::vector<ChannelLink>> ChannelLinksOf(const Node& node, const Scope& scope,
                                                       const FloatModel& model) {
  const Shape& input = *model.ShapeOf(node.input(0));
  const auto channels = [&](const std::string& value) { return (*model.ShapeOf(value))[1]; };
  const int64_t axis = node.op.Int("axis");
  const bool along_channels = axis == 1 || axis == 1 - static_cast<int64_t>(input.size());
  std::vector<ChannelLink> links;
  int64_t offset = 0;
  if (node.Is("Concat")) {
    for (const std::string& part : node.inputs) {
      links.push_back({part, node.output(), 0, offset, channels(part)});
      if (along_channels) offset += channels(part);
    }
  } else if (node.Is("Split")) {
    for (const std::string& part : node.outputs) {
      links.push_back({node.input(0), part, offset, 0, channels(part)});
      if (along_channels) offset += channels(part);
    }
  } else if (node.Is("Slice")) {
    const auto first = FirstSlicedChannel(node, scope.graph(), input);
    if (!first) return std::nullopt;
    links.push_back({node.input(0), node.output(), *first, 0, channels(node.output())});
  } else if ((node.Is("MaxPool") || node.Is("Resize") || node.Is("Pad")) &&
             channels(node.output()) == input[1]) {
    links.push_back({node.input(0), node.output(), 0, 0, input[1]});
  } else {
    return std::nullopt;
  }
  const bool in_bounds = std::ranges::all_of(links, [&](const ChannelLink& link) {
    return link.from_first + link.count <= channels(link.from) &&
           link.to_first + link.count <= channels(link.to);
  });
  return in_bounds ? std::optional(links) : std::nullopt;
}

std::set<const Node*> FusedNodes(const Scope& scope) {
  std::set<const Node*> nodes;
  for (const Layer& layer : scope.layers)
    nodes.insert(layer.group.nodes.begin(), layer.group.nodes.end());
  return nodes;
}

std::set<std::string> FeatureMaps(const Scope& scope, const FloatModel& model,
                                  absl::FunctionRef<bool(const Layer&)> counts) {
  std::set<std::string> maps;
  for (const Layer& layer : scope.layers) {
    if (layer.is_convolution() && counts(layer)) maps.insert(layer.group.output());
  }
  const std::set<const Node*> fused = FusedNodes(scope);
  for (const Node& node : scope.graph().nodes) {
    if (fused.contains(&node)) continue;
    const OperatorRule rule = RuleOf(node, scope, model);
    const bool passes = rule.role == OperatorRule::kMove ||
                        rule.role == OperatorRule::kArithmetic || rule.role == OperatorRule::kGate;
    if (passes &&
        std::ranges::any_of(rule.inputs, [&](size_t i) { return maps.contains(node.input(i)); }))
      maps.insert(node.outputs.begin(), node.outputs.end());
  }
  return maps;
}

std::vector<std::string> OtherQuantizableValues(const Scope& scope, const FloatModel& model) {
  std::vector<std::string> values;
  for (const Layer& layer : scope.layers) {
    if (layer.is_convolution()) values.push_back(layer.group.residual);
  }
  const std::set<const Node*> fused = FusedNodes(scope);
  for (const Node& node : scope.graph().nodes) {
    const OperatorRule rule = fused.contains(&node) ? OperatorRule{} : RuleOf(node, scope, model);
    if (rule.role == OperatorRule::kFloat || rule.role == OperatorRule::kMove ||
        rule.role == OperatorRule::kShapeOnly)
      continue;
    for (const size_t i : rule.inputs) values.push_back(node.input(i));
  }
  const std::set<std::string> maps =
      FeatureMaps(scope, model, [](const Layer& layer) { return layer.can_be_static(); });
  std::erase_if(values, [&](const std::string& value) {
    const Shape* shape = model.ShapeOf(value);
    return !maps.contains(value) || shape == nullptr || shape->size() < 2 || Product(*shape) == 0;
  });
  return values;
}

}  // namespace octet::internal
