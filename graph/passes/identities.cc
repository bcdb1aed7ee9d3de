#include <algorithm>
#include <unordered_set>

#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

bool IsInactiveDropout(const Rewriter& r, const Node& node) {
  if (!node.Is("Dropout")) return false;
  const Tensor* training = r.Constant(node.input(2));
  if (!node.input(2).empty() && (training == nullptr || ToInts(*training) != Shape{0}))
    return false;
  return node.outputs.size() == 1 ||
         (r.index().Consumers(node.outputs[1]).empty() && !r.index().IsPinned(node.outputs[1]));
}

}  // namespace

bool RemoveIdentities(Graph& graph, PassContext& context) {
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    if (!node.Is("Identity") && !IsInactiveDropout(r, node)) return false;
    node.outputs.resize(1);
    return r.Forward(node, {node.input(0)});
  });
}

bool RemoveOutputIdentities(Graph& graph, PassContext& /*context*/) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.Is("Identity"); }))
    return false;
  const GraphIndex index(graph);
  Renames renames;
  for (const Port& port : graph.outputs) {
    const Node* identity = index.Producer(port.name, "Identity");
    if (identity == nullptr) continue;
    const std::string& source = identity->input(0);
    if (index.Producer(source) != nullptr && !index.IsPinned(source))
      renames.try_emplace(source, port.name);
  }
  std::erase_if(graph.nodes, [&](const Node& node) {
    const auto found = renames.find(node.input(0));
    return found != renames.end() && found->second == node.output();
  });
  for (Node& node : graph.nodes) {
    RenameReads(node, renames);
    for (std::string& value : node.outputs) {
      if (const auto found = renames.find(value); found != renames.end()) value = found->second;
    }
  }
  return !renames.empty();
}

}  // namespace octet::internal
