// The operators of ai.onnx.ml around a scikit-learn network, in terms of the standard ones.
#ifndef OCTET_GRAPH_ONNX_ML_OPERATORS_H_
#define OCTET_GRAPH_ONNX_ML_OPERATORS_H_

#include <span>

#include "graph/onnx/conversion.h"

namespace octet::internal {

std::span<const Converter> MlOperators();

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_ML_OPERATORS_H_
