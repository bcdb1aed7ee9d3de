// Other tools' quantized operators, in terms of the standard ones.
#ifndef OCTET_GRAPH_ONNX_VENDOR_OPERATORS_H_
#define OCTET_GRAPH_ONNX_VENDOR_OPERATORS_H_

#include <span>

#include "graph/onnx/conversion.h"

namespace octet::internal {

// Each QLinear operator becomes DequantizeLinear, the float operator and QuantizeLinear, which the
// engine lowers to one int8 kernel.
std::span<const Converter> VendorOperators();

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_VENDOR_OPERATORS_H_
