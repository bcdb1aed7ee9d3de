// What the kernels of layers share.
#ifndef OCTET_KERNELS_PORTABLE_LAYER_SUPPORT_H_
#define OCTET_KERNELS_PORTABLE_LAYER_SUPPORT_H_

#include <cstdint>
#include <span>

#include "kernels/portable/evaluate.h"

namespace octet::internal {

// Runs a kernel that is written for float32, converting inputs and outputs of other float types.
absl::Status RunInFloat32(PortableKernel kernel, const Operator& op, Inputs inputs,
                          Outputs outputs);

template <PortableKernel kKernel>
absl::Status InFloat32(const Operator& op, Inputs inputs, Outputs outputs) {
  return RunInFloat32(kKernel, op, inputs, outputs);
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

// Softmax in place, of a row that is not empty.
void SoftmaxRow(std::span<float> row);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_LAYER_SUPPORT_H_
