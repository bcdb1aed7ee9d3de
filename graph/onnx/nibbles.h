// ONNX's int4 and uint4 tensors. They exist only on the way in from a file and out to one, since
// DType counts whole bytes: Tensor::bytes() is 0 for them, and no kernel takes them.
#ifndef OCTET_GRAPH_ONNX_NIBBLES_H_
#define OCTET_GRAPH_ONNX_NIBBLES_H_

#include <memory>
#include <utility>

#include "graph/base/tensor.h"

namespace octet::internal {

inline constexpr DType kUint4{21};
inline constexpr DType kInt4{22};

inline bool IsNibble(DType dtype) { return dtype == kUint4 || dtype == kInt4; }

// Of a tensor of any type.
inline size_t StoredBytes(const Tensor& tensor) {
  return IsNibble(tensor.dtype()) ? CeilDiv(tensor.size(), 2) : tensor.bytes();
}

// The storage of `bytes` as a tensor of another type and shape.
inline Tensor Reinterpreted(Tensor bytes, DType dtype, Shape shape) {
  void* data = bytes.data();
  return {dtype, std::move(shape), data, std::make_shared<Tensor>(std::move(bytes))};
}

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_NIBBLES_H_
