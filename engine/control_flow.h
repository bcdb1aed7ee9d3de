// If, Loop and Scan.
#ifndef OCTET_ENGINE_CONTROL_FLOW_H_
#define OCTET_ENGINE_CONTROL_FLOW_H_

#include <functional>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

// Runs the subgraph held by an attribute on the given inputs. Its results may share storage with
// those inputs and with constants.
using SubgraphRunner = std::function<absl::StatusOr<std::vector<Tensor>>(
    std::string_view attribute, std::vector<Tensor> inputs)>;

// Gives at least as many tensors as the node has outputs. It may write them into `targets`.
absl::StatusOr<std::vector<Tensor>> RunControlFlow(const Node& node, Inputs inputs,
                                                   const SubgraphRunner& run, Inputs targets);

// Whether an output of the node always has storage of its own, so that it can take a target.
bool StacksOutput(const Node& node, size_t index);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_CONTROL_FLOW_H_
