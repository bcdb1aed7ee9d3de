// Reverse-mode differentiation: the backward pass is more nodes in the same graph.
#ifndef OCTET_TOOLKIT_TRAIN_GRADIENTS_DIFFERENTIATE_H_
#define OCTET_TOOLKIT_TRAIN_GRADIENTS_DIFFERENTIATE_H_

#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

struct Differentiated {
  Graph graph;  // For the given input shapes only. It has the outputs of the original.
  // The value that holds the gradient of each parameter; "" if the loss does not depend on it.
  std::vector<std::string> gradients;
};

// Differentiates the sum of the elements of `loss`, a float32 graph output, with respect to
// `parameters`, which are float32 graph inputs. `inputs` has a placeholder for each graph input.
// An operator without a gradient between a parameter and the loss is an error that names it.
absl::StatusOr<Differentiated> Differentiate(const Graph& graph, std::span<const Tensor> inputs,
                                             const std::string& loss,
                                             const std::vector<std::string>& parameters);

// Refuses control flow, and operators whose output shapes depend on the data.
absl::Status CheckShapesAreStatic(const Graph& graph);

// The operator types that have a gradient, sorted.
std::vector<std::string_view> DifferentiableTypes();

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_GRADIENTS_DIFFERENTIATE_H_
