// The float operators that ONNX Runtime's optimizer writes, in terms of the standard ones.
#ifndef OCTET_GRAPH_ONNX_FUSED_OPERATORS_H_
#define OCTET_GRAPH_ONNX_FUSED_OPERATORS_H_

#include <span>

#include "graph/onnx/conversion.h"

namespace octet::internal {

std::span<const Converter> FusedOperators();

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_FUSED_OPERATORS_H_
