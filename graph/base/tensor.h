// Making, converting and describing tensors.
#ifndef OCTET_GRAPH_BASE_TENSOR_H_
#define OCTET_GRAPH_BASE_TENSOR_H_

#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/base/shape.h"
#include "octet/tensor.h"

namespace octet::internal {

// NumPy's names: "float32", "uint8", "bool"; and "bfloat16".
std::string_view Name(DType dtype);
bool IsFloat(DType dtype);
inline bool IsByte(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }

// "float32[1,3,224,224]"
std::string Describe(const Tensor& tensor);

// A type and shape without data, as shape rules take and give them.
inline Tensor Placeholder(DType dtype, Shape shape) { return {dtype, std::move(shape), nullptr}; }
inline bool HasData(const Tensor& tensor) { return tensor.data() != nullptr; }

// Uninitialized storage for a shape from outside, after CheckShape.
absl::StatusOr<Tensor> AllocateTensor(DType dtype, Shape shape);

// `values` must hold Product(shape) elements.
template <typename T>
Tensor MakeTensor(Shape shape, const std::vector<T>& values) {
  Tensor tensor = Tensor::Uninitialized(DTypeOf<T>(), std::move(shape));
  std::copy(values.begin(), values.end(), tensor.data<T>());
  return tensor;
}
template <typename T>
Tensor MakeVector(const std::vector<T>& values) {
  return MakeTensor<T>({static_cast<int64_t>(values.size())}, values);
}
template <typename T>
Tensor MakeScalar(T value) {
  return MakeTensor<T>({}, {value});
}

Tensor Clone(const Tensor& tensor);

// Same type, shape and bytes.
bool Identical(const Tensor& a, const Tensor& b);

// ONNX's Cast between any two types, into `to`. Floats round to nearest even; a float truncates
// to an integer, saturating at 64 bits, and integers wrap.
void CastInto(const Tensor& from, Tensor& to);

// Returns `tensor` itself if it has that type.
Tensor Cast(const Tensor& tensor, DType dtype);

// The elements of a tensor of any type; none for an undefined one.
std::vector<float> ToFloats(const Tensor& tensor);
std::vector<int64_t> ToInts(const Tensor& tensor);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_TENSOR_H_
