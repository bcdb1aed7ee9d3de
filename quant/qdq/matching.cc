#include "quant/qdq/matching.h"

#include <algorithm>
#include <regex>

namespace octet::internal {
namespace {

// std::regex recurses for each character.
constexpr size_t kLongestText = 2000;

std::vector<const Node*> NodesWhere(const Graph& graph,
                                    const std::function<bool(const Node&)>& test) {
  std::vector<const Node*> nodes;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const Node& node : each.nodes) {
      if (test(node)) nodes.push_back(&node);
    }
  });
  return nodes;
}

std::vector<const Node*> NodesNamed(const Graph& graph,
                                    const std::function<bool(const std::string&)>& test) {
  return NodesWhere(graph, [&](const Node& node) {
    return test(node.name) || std::ranges::any_of(node.origins, test);
  });
}

std::vector<const Node*> MatchExpression(const Graph& graph, const std::string& pattern) {
  const std::regex expression(pattern);
  std::vector<const Node*> nodes = NodesNamed(graph, [&](const std::string& name) {
    return name.size() <= kLongestText && std::regex_match(name, expression);
  });
  if (!nodes.empty() || pattern.find_first_of("^$*+?[(|\\") == std::string::npos) return nodes;
  return NodesNamed(graph, [&](const std::string& name) {
    return name.size() <= kLongestText && std::regex_search(name, expression);
  });
}

}  // namespace

absl::StatusOr<std::vector<const Node*>> MatchNodes(const Graph& graph,
                                                    const std::string& pattern) {
  std::vector<const Node*> nodes =
      NodesNamed(graph, [&](const std::string& name) { return name == pattern; });
  if (nodes.empty()) nodes = NodesWhere(graph, [&](const Node& node) { return node.Is(pattern); });
  try {
    if (nodes.empty() && pattern.size() <= kLongestText) nodes = MatchExpression(graph, pattern);
  } catch (const std::regex_error& error) {
    return Invalid("'", pattern, "' is no node name, operator type or valid regular expression (",
                   error.what(), ")");
  }
  OCTET_REQUIRE(
      !nodes.empty(), "'", pattern,
      "' matches no node name or operator type; `octet inspect` lists the model's layers");
  return nodes;
}

}  // namespace octet::internal
