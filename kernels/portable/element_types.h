// A few C++ types that stand for all element types, so that kernels need few instantiations.
#ifndef OCTET_KERNELS_PORTABLE_ELEMENT_TYPES_H_
#define OCTET_KERNELS_PORTABLE_ELEMENT_TYPES_H_

#include <cstdint>
#include <type_traits>

#include "graph/base/tensor.h"

namespace octet::internal {

// Calls `visit` with an unsigned integer as wide as `dtype`, for kernels that only move elements.
template <typename Visitor>
void VisitBits(DType dtype, const Visitor& visit) {
  if (SizeOf(dtype) == 1) return visit(uint8_t{});
  if (SizeOf(dtype) == 2) return visit(uint16_t{});
  if (SizeOf(dtype) == 4) return visit(uint32_t{});
  return visit(uint64_t{});
}

// The one of float32, float64, int64 and uint64 that holds every value of `dtype`.
inline DType ComputeType(DType dtype) {
  if (dtype == DType::kFloat64 || dtype == DType::kUint64) return dtype;
  return IsFloat(dtype) ? DType::kFloat32 : DType::kInt64;
}

inline Tensor ToComputeType(const Tensor& tensor) {
  return Cast(tensor, ComputeType(tensor.dtype()));
}

// Calls `visit` with a value of ComputeType(dtype).
template <typename Visitor>
auto VisitComputeType(DType dtype, const Visitor& visit) {
  if (dtype == DType::kFloat64) return visit(double{});
  if (dtype == DType::kUint64) return visit(uint64_t{});
  if (IsFloat(dtype)) return visit(float{});
  return visit(int64_t{});
}

// Lets `fill` write `output` as a tensor of `dtype`, which is then cast if the types differ.
template <typename Fill>
void ComputeAs(DType dtype, Tensor& output, const Fill& fill) {
  if (output.dtype() == dtype) return fill(output);
  Tensor wide = Tensor::Uninitialized(dtype, output.shape());
  fill(wide);
  CastInto(wide, output);
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_ELEMENT_TYPES_H_
