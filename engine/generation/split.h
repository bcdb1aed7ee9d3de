// Parts a decoder in two, so that a new token needs no new plan:
//  - the core holds the layers, whose shapes follow from the new tokens alone, and is one stage;
//  - the rim holds what changes with the length of the cache: masks, positions, shape arithmetic.
//    It is small, and is computed node by node before the core runs.
#ifndef OCTET_ENGINE_GENERATION_SPLIT_H_
#define OCTET_ENGINE_GENERATION_SPLIT_H_

#include <deque>
#include <memory>
#include <vector>

#include "engine/generation/sites.h"
#include "engine/lowering/stage_source.h"

namespace octet::internal {

struct Split {
  // Null if the graph has no attention sites, or if its core cannot be one stage. The graph must
  // outlive the result.
  static std::unique_ptr<const Split> Of(const Graph& graph);

  const Graph& graph;
  std::vector<AttentionSite> sites;
  std::vector<bool> is_cache;  // By graph input.

  // By node of the graph. One that is cheap may be both.
  std::vector<bool> in_core;      // For a site, its last node.
  std::vector<bool> is_computed;  // In the rim, or to find the shapes in the core.

  // Its inputs are graph inputs and values of the rim, and last the table of AttentionCall.
  StageSource core;
  std::deque<Node> attentions;  // The core's nodes that are not the graph's.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_SPLIT_H_
