// Moving layers between float32 and bfloat16. A layer is in bfloat16 when its weights are a
// bfloat16 constant behind a Cast to float32, and its input passes a Cast to bfloat16 and back.
// That is standard ONNX, with float32 sums, bias and output.
#ifndef OCTET_GRAPH_PASSES_PRECISION_H_
#define OCTET_GRAPH_PASSES_PRECISION_H_

#include <functional>

#include "graph/ir/graph.h"

namespace octet::internal {

// Converts the chosen Conv, ConvTranspose, Gemm and MatMul nodes, by default all, that have
// constant float weights, rounding to nearest even. Returns how many it changed. Simplify the graph
// first: nothing folds into these layers afterwards.
int ConvertToBFloat16(Graph& graph, const std::function<bool(const Node&)>& chosen = nullptr);

// Widens 16-bit float constants, and removes the Casts that round to 16 bits inside the graph.
// Inputs and outputs keep their types, and quantized layers stay as they are.
void ConvertToFloat32(Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_PRECISION_H_
