// From weights in groups, as files have them, to the operators of graph/ops/blocked.h.
#ifndef OCTET_GRAPH_ONNX_BLOCKED_IMPORT_H_
#define OCTET_GRAPH_ONNX_BLOCKED_IMPORT_H_

#include <string_view>

#include "graph/ir/builder.h"

namespace octet::internal {

// Standard ONNX cannot say round_input, so a model's metadata does, for all its layers.
inline constexpr char kRoundInputKey[] = "octet.round_input";

// MatMulNBits and GatherBlockQuantized.
bool IsBlockedVendorOperator(std::string_view type);

// Converts those, and each MatMul, Gemm and Gather whose matrix is a blocked DequantizeLinear. Any
// other 4-bit constant gets 8 bits. It comes first, since nothing else knows the types of
// nibbles.h.
absl::Status ImportBlockedWeights(Graph& graph, NamePool& names);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_BLOCKED_IMPORT_H_
