// Matrix products.
#ifndef OCTET_GRAPH_OPS_MATMUL_H_
#define OCTET_GRAPH_OPS_MATMUL_H_

#include "graph/ops/definition.h"

namespace octet::internal {

// A MatMul as a batch of [rows, depth] x [depth, columns] products.
struct MatMulShape {
  Shape a_batch;
  Shape b_batch;
  Shape batch;  // The broadcast of the two.
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  Shape output;  // Without the axes that a vector operand lacks.
};

absl::StatusOr<MatMulShape> ParseMatMul(const Shape& a, const Shape& b);

// The shape under which a zero point of MatMulInteger broadcasts to its operand: a vector holds a
// value for each row of the first operand, or for each column of the second.
Shape MatMulZeroPointShape(const Tensor& zero_point, bool of_first_operand);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_MATMUL_H_
