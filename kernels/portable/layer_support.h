// What the kernels of layers share.
#ifndef OCTET_KERNELS_PORTABLE_LAYER_SUPPORT_H_
#define OCTET_KERNELS_PORTABLE_LAYER_SUPPORT_H_

#include <algorithm>
#include <cstdint>

#include "kernels/portable/evaluate.h"

namespace octet::internal {

// Runs a kernel that is written for the type `real`, converting operands of other float types.
absl::Status RunAs(DType real, PortableKernel kernel, const Operator& op, Inputs inputs,
                   Outputs outputs);
template <PortableKernel kKernel>
absl::Status InFloat32(const Operator& op, Inputs inputs, Outputs outputs) {
  return RunAs(DType::kFloat32, kKernel, op, inputs, outputs);
}
// In float64 if any input has that type, and otherwise in float32.
template <PortableKernel kFloat32, PortableKernel kFloat64>
absl::Status InReal(const Operator& op, Inputs inputs, Outputs outputs) {
  return std::ranges::count(inputs, DType::kFloat64, &Tensor::dtype) > 0
             ? RunAs(DType::kFloat64, kFloat64, op, inputs, outputs)
             : InFloat32<kFloat32>(op, inputs, outputs);
}

// The offset, under `strides`, of the element at row-major position `index` of `shape`.
int64_t StridedOffset(int64_t index, const Shape& shape, const Shape& strides);

// Steps `position` to the next element of `shape`; false once it has wrapped around to zeros.
bool Advance(Shape& position, const Shape& shape);

// Reads `tensor` under `strides` into a dense tensor of `shape`.
Tensor CopyStrided(const Tensor& tensor, const Shape& shape, const Shape& strides);

// Dense copies; `tensor` itself where nothing would move.
Tensor BroadcastCopy(const Tensor& tensor, const Shape& shape);
Tensor TransposedCopy(const Tensor& tensor, const Shape& order);

// Bytes minus their zero point, if any, as int16. The zero point broadcasts under the given shape.
Tensor SubtractZeroPoint(const Tensor& bytes, const Tensor& zero_point, const Shape& shape);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_LAYER_SUPPORT_H_
