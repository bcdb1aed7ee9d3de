// From an imported graph to the portable form that is quantized, trained and run.
#ifndef OCTET_ENGINE_SIMPLIFY_H_
#define OCTET_ENGINE_SIMPLIFY_H_

#include "graph/ir/graph.h"

namespace octet::internal {

struct SimplifyOptions {
  bool fold_batch_norm = true;  // Training keeps the BN nodes.
};

// Folds constants, removes dead code, folds BN and constant scales and shifts into the layer
// before them, and turns activations and norms written as several nodes into one, in subgraphs
// too. Inputs and outputs keep their names and types. A DequantizeLinear of a constant stays.
absl::Status Simplify(Graph& graph, const SimplifyOptions& options = {});

}  // namespace octet::internal

#endif  // OCTET_ENGINE_SIMPLIFY_H_
