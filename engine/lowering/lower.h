// From a graph without control flow or data-dependent shapes to a plan.
#ifndef OCTET_ENGINE_LOWERING_LOWER_H_
#define OCTET_ENGINE_LOWERING_LOWER_H_

#include <set>
#include <span>
#include <string>

#include "engine/plan/plan.h"
#include "graph/ir/graph.h"

namespace octet::internal {

// `inputs` is as for Specialize. `taps` names values of this graph to show while running.
absl::StatusOr<Plan> Lower(const Graph& graph, std::span<const Tensor> inputs,
                           const std::set<std::string>& taps, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_LOWER_H_
