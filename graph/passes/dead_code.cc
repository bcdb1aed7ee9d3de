#include "graph/passes/dead_code.h"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>

namespace octet::internal {

bool RemoveDeadCode(Graph& graph) {
  std::unordered_set<std::string> live;
  live.reserve(graph.nodes.size() + graph.constants.size());
  for (const Port& port : graph.outputs) live.insert(port.name);
  const auto is_live = [&](const std::string& value) { return live.contains(value); };
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    if (std::ranges::none_of(node.outputs, is_live)) {
      node.outputs.clear();
      continue;
    }
    for (std::string& value : ValuesRead(node)) live.insert(std::move(value));
  }
  const size_t nodes =
      std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
  const size_t constants =
      std::erase_if(graph.constants, [&](const auto& entry) { return !is_live(entry.first); });
  return nodes + constants > 0;
}

}  // namespace octet::internal
