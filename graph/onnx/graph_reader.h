// From ONNX's messages to the structure of the IR.
#ifndef OCTET_GRAPH_ONNX_GRAPH_READER_H_
#define OCTET_GRAPH_ONNX_GRAPH_READER_H_

#include "graph/ir/builder.h"
#include "graph/onnx/tensor_reader.h"

namespace octet::internal {

// Reads the model's graph with its functions inlined, its nodes sorted, its names unique and its
// constants where graph.h wants them. Operators are still those of the file, with their domain, if
// any, before the type ("com.microsoft.QGemm"). Every name in use is entered in `names`.
absl::StatusOr<Graph> ReadGraph(const onnx_ModelProto* model, TensorReader& tensors,
                                NamePool& names);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_GRAPH_READER_H_
