#include <algorithm>
#include <utility>

#include "graph/passes/passes.h"

namespace octet::internal {

bool InlineConstantBranches(Graph& graph, PassContext& context) {
  const auto is_decided = [&](const Node& node) {
    const Tensor* condition = node.Is("If") ? graph.Constant(node.input(0)) : nullptr;
    return condition != nullptr && condition->dtype() == DType::kBool && condition->size() == 1;
  };
  if (std::ranges::none_of(graph.nodes, is_decided)) return false;
  GraphBuilder builder(graph, context.names);
  for (Node& node : TakeNodes(graph)) {
    if (!is_decided(node)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const bool condition = *graph.Constant(node.input(0))->data<bool>();
    const Subgraph branch = node.op.GraphValue(condition ? "then_branch" : "else_branch");
    graph.constants.insert(branch->constants.begin(), branch->constants.end());
    graph.nodes.insert(graph.nodes.end(), branch->nodes.begin(), branch->nodes.end());
    for (size_t i = 0; i < node.outputs.size(); ++i)
      builder.AddWriting("Identity", {branch->outputs[i].name}, {node.outputs[i]});
  }
  return true;
}

}  // namespace octet::internal
