#include "graph/passes/renaming.h"

#include <memory>
#include <utility>

namespace octet::internal {
namespace {

void Rename(std::string& value, const Renames& renames) {
  if (const auto found = renames.find(value); found != renames.end()) value = found->second;
}

}  // namespace

void RenameReads(Node& node, const Renames& renames) {
  if (renames.empty()) return;
  for (std::string& value : node.inputs) Rename(value, renames);
  EditSubgraphs(node, [&](Graph& subgraph) { RenameReads(subgraph, renames); });
}

void RenameReads(Graph& graph, const Renames& renames) {
  for (Node& node : graph.nodes) RenameReads(node, renames);
  for (Port& port : graph.outputs) Rename(port.name, renames);
}

void CopyCapturedConstants(const Graph& graph, Node& node, NamePool& names) {
  EditSubgraphs(node, [&](Graph& subgraph) {
    Renames copies;
    for (const std::string& value : CapturedValues(subgraph)) {
      if (const Tensor* constant = graph.Constant(value))
        copies[value] = GraphBuilder(subgraph, names).Constant(value, *constant);
    }
    if (copies.empty()) return;
    RenameReads(subgraph, copies);
    for (Node& inner : subgraph.nodes) CopyCapturedConstants(subgraph, inner, names);
  });
}

void EditSubgraphs(Node& node, const std::function<void(Graph&)>& edit) {
  for (auto& [name, attribute] : node.op.attributes) {
    if (auto* subgraph = std::get_if<Subgraph>(&attribute)) {
      auto copy = std::make_shared<Graph>(**subgraph);
      edit(*copy);
      *subgraph = std::move(copy);
    }
  }
}

std::vector<Node> TakeNodes(Graph& graph) {
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  graph.nodes.reserve(nodes.size());
  return nodes;
}

}  // namespace octet::internal
