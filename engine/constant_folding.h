// Computing at load time what does not depend on the inputs.
#ifndef OCTET_ENGINE_CONSTANT_FOLDING_H_
#define OCTET_ENGINE_CONSTANT_FOLDING_H_

#include "graph/passes/rewriter.h"

namespace octet::internal {

// Folds an outermost graph and its subgraphs, and infers `context.shapes` on the way, so that
// arithmetic on known extents folds too. Left for run time are results far larger than their
// inputs, nodes that fail, a DequantizeLinear, and the Cast of bfloat16 to float32; a Transpose or
// reshape of those last two moves into their constant.
void FoldConstants(Graph& graph, PassContext& context);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_CONSTANT_FOLDING_H_
