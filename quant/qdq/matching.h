// Finding nodes by the names that the user sees in the source file.
#ifndef OCTET_QUANT_QDQ_MATCHING_H_
#define OCTET_QUANT_QDQ_MATCHING_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

// The nodes, at any depth, that have this name or absorbed a node of this name; failing that, those
// of this operator type; failing that, those with a name that the regular expression matches whole
// or, if it has special characters, in part. It is an error if there are none.
absl::StatusOr<std::vector<const Node*>> MatchNodes(const Graph& graph, const std::string& pattern);

// Those that have, or absorbed, this name; failing that, a name that the regular expression matches
// whole. There may be none.
absl::StatusOr<std::vector<const Node*>> MatchWholeNames(const Graph& graph,
                                                         const std::string& pattern);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_MATCHING_H_
