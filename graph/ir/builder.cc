#include "graph/ir/builder.h"

#include <utility>

namespace octet::internal {

NamePool::NamePool(const Graph& graph) {
  ForEachGraph(graph, [this](const Graph& each) {
    for (const Port& port : each.inputs) taken_.insert(port.name);
    for (const Port& port : each.outputs) taken_.insert(port.name);
    for (const auto& [name, value] : each.constants) taken_.insert(name);
    for (const Node& node : each.nodes) {
      taken_.insert(node.name);
      taken_.insert(node.origins.begin(), node.origins.end());
      taken_.insert(node.outputs.begin(), node.outputs.end());
    }
  });
}

std::string NamePool::Take(const std::string& wanted) {
  std::string name = wanted;
  while (name.empty() || !taken_.insert(name).second)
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
