// Quantized matrices as files store them, and their conversion to the packed form of the IR.
#ifndef OCTET_GRAPH_ONNX_STORED_MATRIX_H_
#define OCTET_GRAPH_ONNX_STORED_MATRIX_H_

#include <optional>

#include "graph/ops/blocked.h"

namespace octet::internal {

// The operands of a DequantizeLinear or of an operator of ONNX Runtime. Types may be nibbles.
struct StoredMatrix {
  Tensor levels;
  Tensor scales;
  Tensor zero_points;
};

// Element `index` of a tensor of 4-bit or 8-bit integers.
int IntegerAt(const Tensor& integers, int64_t index);

// For the operands of `dequantize`, of whose two axes `depth_axis` is summed over or gathered
// whole. Nothing if they are invalid, or not in groups along that axis; 8-bit weights with a scale
// for each row or for all are left to the int8 layers.
std::optional<BlockedMatrix> PackDequantized(const Operator& dequantize, const StoredMatrix& stored,
                                             int depth_axis);

// The same for the operands of MatMulNBits and GatherBlockQuantized, whose levels it shares.
absl::StatusOr<BlockedMatrix> PackMatMulNBits(const Operator& op, const StoredMatrix& stored);
absl::StatusOr<BlockedMatrix> PackGatherBlockQuantized(const Operator& op,
                                                       const StoredMatrix& stored);

// The operands of a DequantizeLinear with blocks along `depth_axis`. Scales are float16 if that
// loses nothing. Float zero points are left out, and then count as 0.
StoredMatrix StoreDequantized(const BlockedMatrix& matrix, int depth_axis);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_STORED_MATRIX_H_
