// The nodes of a graph that are planned together.
#ifndef OCTET_ENGINE_LOWERING_STAGE_SOURCE_H_
#define OCTET_ENGINE_LOWERING_STAGE_SOURCE_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

// It points into the graph.
struct StageSource {
  std::vector<const Node*> nodes;  // In order. None is control flow, or has data-dependent shapes.
  std::vector<std::pair<std::string_view, const Tensor*>> constants;
  std::vector<std::string> inputs;
  // Per input: it follows from shapes alone, so plans treat it as a constant.
  std::vector<bool> is_static;
  std::vector<std::string> outputs;
  std::vector<std::string> taps;  // Values of its nodes to show while running.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_STAGE_SOURCE_H_
