// What a graph's structure says about how its outputs can be compared.
#ifndef OCTET_QUANT_COMPARISON_LINEAGE_H_
#define OCTET_QUANT_COMPARISON_LINEAGE_H_

#include <set>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

// How the rows of an output were picked from a larger set. Near-ties then decide their order.
struct Selection {
  std::set<int64_t> counts;  // The constant K of each TopK on the way.
  bool open_ended = false;   // The data decides how many there are, as in non-maximum suppression.

  bool exists() const { return open_ended || !counts.empty(); }
};

// One for each graph output.
std::vector<Selection> SelectionsOf(const Graph& graph);

// The names of the layers whose values decide the extent of a later tensor, as a speech
// synthesizer's predicted durations do. In graph order.
std::vector<std::string> LayersThatDecideLengths(const Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_QUANT_COMPARISON_LINEAGE_H_
