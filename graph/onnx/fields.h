// Reading attributes and declared types.
#ifndef OCTET_GRAPH_ONNX_FIELDS_H_
#define OCTET_GRAPH_ONNX_FIELDS_H_

#include "graph/ir/graph.h"
#include "graph/onnx/tensor_reader.h"

namespace octet::internal {

// Any attribute but a graph.
absl::StatusOr<Attribute> ReadAttribute(const onnx_AttributeProto* proto, TensorReader& tensors);

// The value of a Constant node, which has one of several attributes.
absl::StatusOr<Tensor> ConstantValue(const Operator& op);

// The element type stays undefined if none is declared, and for a sequence, which only the port of
// a subgraph may be.
absl::StatusOr<Port> ReadPort(const onnx_ValueInfoProto* proto, bool of_subgraph);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_FIELDS_H_
