// Making nodes read other values.
#ifndef OCTET_GRAPH_PASSES_RENAMING_H_
#define OCTET_GRAPH_PASSES_RENAMING_H_

#include <string>
#include <unordered_map>

#include "graph/ir/builder.h"

namespace octet::internal {

using Renames = std::unordered_map<std::string, std::string>;

// Renames what the node reads, also from inside its subgraphs.
void RenameReads(Node& node, const Renames& renames);

// The same for every node of a graph, and for its outputs.
void RenameReads(Graph& graph, const Renames& renames);

// Gives each of the node's subgraphs, at every depth, its own copies of the constants of `graph`
// that it reads. The copies share their storage.
void CopyCapturedConstants(const Graph& graph, Node& node, NamePool& names);

// Calls `edit` on a copy of each of the node's own subgraphs, and puts the copy in its place.
void EditSubgraphs(Node& node, const std::function<void(Graph&)>& edit);

// Moves the nodes out of a graph, so that a GraphBuilder can append them again.
std::vector<Node> TakeNodes(Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_RENAMING_H_
