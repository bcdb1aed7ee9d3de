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

std::vector<const Node*> MatchExactly(const Graph& graph, const std::string& wanted) {
  return NodesNamed(graph, [&](const std::string& name) { return name == wanted; });
}

absl::StatusOr<std::vector<const Node*>> MatchExpression(const Graph& graph,
                                                         const std::string& pattern, bool whole) {
  if (pattern.size() > kLongestText) return std::vector<const Node*>();
  try {
    const std::regex expression(pattern);
    return NodesNamed(graph, [&](const std::string& name) {
      return name.size() <= kLongestText &&
             (whole ? std::regex_match(name, expression) : std::regex_search(name, expression));
    });
  } catch (const std::regex_error& error) {
    return Invalid("'", pattern, "' is no node name, operator type or valid regular expression (",
                   error.what(), ")");
  }
}

}  // namespace

absl::StatusOr<std::vector<const Node*>> MatchWholeNames(const Graph& graph,
                                                         const std::string& pattern) {
  std::vector<const Node*> nodes = MatchExactly(graph, pattern);
  if (!nodes.empty()) return nodes;
  return MatchExpression(graph, pattern, /*whole=*/true);
}

absl::StatusOr<std::vector<const Node*>> MatchNodes(const Graph& graph,
                                                    const std::string& pattern) {
  std::vector<const Node*> nodes = MatchExactly(graph, pattern);
  if (nodes.empty()) nodes = NodesWhere(graph, [&](const Node& node) { return node.Is(pattern); });
  if (nodes.empty()) {
    OCTET_ASSIGN_OR_RETURN(nodes, MatchExpression(graph, pattern, /*whole=*/true));
  }
  if (nodes.empty() && pattern.find_first_of("^$*+?[(|\\") != std::string::npos) {
    OCTET_ASSIGN_OR_RETURN(nodes, MatchExpression(graph, pattern, /*whole=*/false));
  }
  OCTET_REQUIRE(
      !nodes.empty(), "'", pattern,
      "' matches no node name or operator type; `octet inspect` lists the model's layers");
  return nodes;
}

}  // namespace octet::internal
