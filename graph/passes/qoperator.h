// The QOperator form of a Q/DQ graph.
#ifndef OCTET_GRAPH_PASSES_QOPERATOR_H_
#define OCTET_GRAPH_PASSES_QOPERATOR_H_

#include "graph/ir/graph.h"

namespace octet::internal {

// Turns each DQ -> Conv or MatMul -> Q into a QLinearConv or QLinearMatMul where that computes the
// same and runtimes take it; the rest stays Q/DQ. A Relu or Clip before the Q goes too, if the
// quantized range enforces its bounds. Returns how many layers it converted.
//
// The result is for export. To run it, import the exported file.
int ConvertToQLinear(Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_QOPERATOR_H_
