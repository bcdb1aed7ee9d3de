#include "graph/ir/builder.h"

#include <utility>

namespace octet::internal {

NamePool::NamePool(const Graph& graph) : taken_(2 * graph.nodes.size() + graph.constants.size()) {
  ForEachGraph(graph, [this](const Graph& each) {
    for (const Port& port : each.inputs) taken_.Add(port.name);
    for (const Port& port : each.outputs) taken_.Add(port.name);
    for (const auto& [name, value] : each.constants) taken_.Add(name);
    for (const Node& node : each.nodes) {
      taken_.Add(node.name);
      for (const std::string& origin : node.origins) taken_.Add(origin);
      for (const std::string& value : node.outputs) taken_.Add(value);
    }
  });
}

std::string NamePool::Take(const std::string& wanted) {
  std::string name = wanted;
  while (name.empty() || !taken_.Add(name).second)
    name = absl::StrCat(wanted, "_", ++next_number_[wanted]);
  return name;
}

std::string GraphBuilder::Constant(const std::string& hint, Tensor value) {
  std::string name = names_.Take(hint);
  graph_.constants[name] = std::move(value);
  return name;
}

std::string GraphBuilder::Add(Operator op, std::vector<std::string> inputs,
                              const std::string& hint) {
  std::string output = names_.Take(hint.empty() ? op.type : hint);
  return AddWriting(std::move(op), std::move(inputs), {std::move(output)}).output();
}

Node& GraphBuilder::AddWriting(Operator op, std::vector<std::string> inputs,
                               std::vector<std::string> outputs) {
  std::string name = names_.Take(absl::StrCat(outputs.front(), "/", op.type));
  return graph_.nodes.emplace_back(std::move(name), std::move(op), std::move(inputs),
                                   std::move(outputs));
}

}  // namespace octet::internal
