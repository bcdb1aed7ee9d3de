// Cuts a graph where shapes cannot be known in advance.
#ifndef OCTET_ENGINE_PARTITION_H_
#define OCTET_ENGINE_PARTITION_H_

#include <set>
#include <string>
#include <vector>

#include "engine/lowering/stage_source.h"
#include "graph/ir/graph.h"

namespace octet::internal {

// Either a stage, which is planned once per set of input shapes, or one node that runs on its own:
// control flow, or an operator whose output shapes depend on data.
struct Part {
  const Node* node = nullptr;
  StageSource stage;  // If `node` is null.
};

// The parts in running order. With `every_node_alone` there are no stages.
std::vector<Part> Partition(const Graph& graph, const std::set<std::string>& taps,
                            bool every_node_alone);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PARTITION_H_
