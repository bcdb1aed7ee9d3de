// QLinearConv and QLinearMatMul. They are in a graph only on its way out to a file: import turns
// them into DequantizeLinear, the float operator and QuantizeLinear, so they need no kernel.
#include "graph/ops/families.h"

namespace octet::internal {

Definitions QLinearDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"QLinearConv", 8, 9, 1, nullptr,
       "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints"},
      {"QLinearMatMul", 8, 8, 1, nullptr},
  };
  return kTable;
}

}  // namespace octet::internal
