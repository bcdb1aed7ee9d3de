// If, Loop and Scan. The engine runs them, since kernels see no graph.
#include "graph/ops/families.h"

namespace octet::internal {

Definitions ControlFlowDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"If", 1, 1, kAnyCount, nullptr, "then_branch:graph! else_branch:graph!"},
      {"Loop", 0, kAnyCount, kAnyCount, nullptr, "body:graph!"},
      {"Scan", 1, kAnyCount, kAnyCount, nullptr,
       "body:graph! num_scan_inputs:int! scan_input_axes:ints scan_input_directions:ints "
       "scan_output_axes:ints scan_output_directions:ints"},
  };
  return kTable;
}

}  // namespace octet::internal
