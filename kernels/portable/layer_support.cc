#include "kernels/portable/layer_support.h"

#include <algorithm>
#include <vector>

#include "kernels/portable/strided.h"

namespace octet::internal {

absl::Status RunAs(DType real, PortableKernel kernel, const Operator& op, Inputs inputs,
                   Outputs outputs) {
  const auto needs_conversion = [real](const Tensor& tensor) {
    return IsFloat(tensor.dtype()) && tensor.dtype() != real;
  };
  if (std::ranges::none_of(inputs, needs_conversion) &&
      std::ranges::none_of(outputs, needs_conversion))
    return kernel(op, inputs, outputs);
  std::vector<Tensor> operands;
  for (const Tensor& input : inputs)
    operands.push_back(needs_conversion(input) ? Cast(input, real) : input);
  std::vector<Tensor> results;
  for (const Tensor& output : outputs)
    results.push_back(needs_conversion(output) ? Tensor(real, output.shape()) : output);
  OCTET_RETURN_IF_ERROR(kernel(op, operands, results));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (needs_conversion(outputs[i])) CastInto(results[i], outputs[i]);
  }
  return absl::OkStatus();
}

int64_t StridedOffset(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t i = shape.size(); i-- > 0;) {
    offset += index % shape[i] * strides[i];
    index /= shape[i];
  }
  return offset;
}

bool Advance(Shape& position, const Shape& shape) {
  for (size_t i = shape.size(); i-- > 0;) {
    if (++position[i] < shape[i]) return true;
    position[i] = 0;
  }
  return false;
}

Tensor CopyStrided(const Tensor& tensor, const Shape& shape, const Shape& strides) {
  Tensor copy = Tensor::Uninitialized(tensor.dtype(), shape);
  CopyToDense(shape, tensor, {strides}, copy);
  return copy;
}

Tensor BroadcastCopy(const Tensor& tensor, const Shape& shape) {
  if (tensor.size() == Product(shape)) return tensor.Reshaped(shape);
  return CopyStrided(tensor, shape, StridesAs(tensor, shape));
}

Tensor TransposedCopy(const Tensor& tensor, const Shape& order) {
  if (std::ranges::is_sorted(order)) return tensor;
  return CopyStrided(tensor, Permute(tensor.shape(), order),
                     Permute(DenseStrides(tensor.shape()), order));
}

Tensor SubtractZeroPoint(const Tensor& bytes, const Tensor& zero_point, const Shape& shape) {
  Tensor centered = Cast(bytes, DType::kInt16);
  if (!zero_point.defined()) return centered;
  Tensor zeros = Cast(zero_point, DType::kInt16);
  const int64_t step = zeros.size() == 1 ? 0 : 1;
  if (step != 0) zeros = BroadcastCopy(zeros.Reshaped(shape), bytes.shape());
  const int16_t* zero = zeros.data<int16_t>();
  for (int16_t& value : centered.values<int16_t>()) {
    value = static_cast<int16_t>(value - *zero);
    zero += step;
  }
  return centered;
}

}  // namespace octet::internal
