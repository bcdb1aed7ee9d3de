// ONNX Runtime's attention operators, in terms of the standard Attention and RotaryEmbedding.
#ifndef OCTET_GRAPH_ONNX_VENDOR_ATTENTION_H_
#define OCTET_GRAPH_ONNX_VENDOR_ATTENTION_H_

#include <string_view>

#include "graph/ir/builder.h"

namespace octet::internal {

// Attention, QAttention, MultiHeadAttention, GroupQueryAttention and RotaryEmbedding.
bool IsVendorAttention(std::string_view type);

// Their meaning depends on their operands' ranks, so this comes after all other conversions.
absl::Status ConvertVendorAttention(Graph& graph, NamePool& names);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_VENDOR_ATTENTION_H_
