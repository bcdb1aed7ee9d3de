// The embedding layers of ONNX Runtime's transformer optimizer, in terms of standard operators.
#ifndef OCTET_GRAPH_ONNX_EMBEDDING_OPERATORS_H_
#define OCTET_GRAPH_ONNX_EMBEDDING_OPERATORS_H_

#include <span>

#include "graph/onnx/conversion.h"

namespace octet::internal {

std::span<const Converter> EmbeddingOperators();

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_EMBEDDING_OPERATORS_H_
