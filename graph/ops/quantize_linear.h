// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#ifndef OCTET_GRAPH_OPS_QUANTIZE_LINEAR_H_
#define OCTET_GRAPH_OPS_QUANTIZE_LINEAR_H_

#include <cstdint>

#include "graph/ops/definition.h"

namespace octet::internal {

// Which elements share a scale and a zero point.
struct ScaleGroups {
  int axis = -1;           // -1: the whole tensor.
  int64_t block_size = 0;  // 0: all with the same index along `axis`.
};

// Checks the shapes of the inputs of a QuantizeLinear or DequantizeLinear.
absl::StatusOr<ScaleGroups> ParseScaleGroups(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_QUANTIZE_LINEAR_H_
