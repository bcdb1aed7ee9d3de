#include "graph/passes/dead_code.h"

#include <algorithm>
#include <string>
#include <vector>

#include "graph/ir/name_numbers.h"

namespace octet::internal {

bool RemoveDeadCode(Graph& graph) {
  NameNumbers live(graph.nodes.size() + graph.constants.size());
  for (const Port& port : graph.outputs) live.Add(port.name);
  const auto is_live = [&](const std::string& value) {
    return !value.empty() && live.Find(value) >= 0;
  };
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    if (std::ranges::none_of(node.outputs, is_live)) {
      node.outputs.clear();
      continue;
    }
    for (const std::string& value : node.inputs) live.Add(value);
    for (const auto& [name, attribute] : node.op.attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) {
        for (const std::string& value : CapturedValues(**subgraph)) live.Add(value);
      }
    }
  }
  const size_t constants =
      std::erase_if(graph.constants, [&](const auto& entry) { return !is_live(entry.first); });
  const size_t nodes =
      std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
  return nodes + constants > 0;
}

}  // namespace octet::internal
