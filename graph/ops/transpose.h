// Transpose, DepthToSpace and SpaceToDepth.
#ifndef OCTET_GRAPH_OPS_TRANSPOSE_H_
#define OCTET_GRAPH_OPS_TRANSPOSE_H_

#include "graph/ops/definition.h"

namespace octet::internal {

// Axis i of the output of a Transpose is axis result[i] of its input.
absl::StatusOr<Shape> ParsePermutation(const Operator& op, int rank);

// DepthToSpace or SpaceToDepth: the input is read as `split`, transposed by `order`, and that is
// read as `output`.
struct BlockMove {
  Shape split, order, output;
};
absl::StatusOr<BlockMove> ParseBlockMove(const Operator& op, const Shape& input);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_TRANSPOSE_H_
