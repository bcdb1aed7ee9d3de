#include "kernels/portable/layer_support.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/portable/float_math.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

bool NeedsConversion(const Tensor& tensor) {
  return IsFloat(tensor.dtype()) && tensor.dtype() != DType::kFloat32;
}

}  // namespace

absl::Status RunInFloat32(PortableKernel kernel, const Operator& op, Inputs inputs,
                          Outputs outputs) {
  if (std::ranges::none_of(inputs, NeedsConversion) &&
      std::ranges::none_of(outputs, NeedsConversion))
    return kernel(op, inputs, outputs);
  std::vector<Tensor> operands;
  for (const Tensor& input : inputs)
    operands.push_back(NeedsConversion(input) ? Cast(input, DType::kFloat32) : input);
  std::vector<Tensor> results;
  for (const Tensor& output : outputs)
    results.push_back(NeedsConversion(output) ? Tensor(DType::kFloat32, output.shape()) : output);
  OCTET_RETURN_IF_ERROR(kernel(op, operands, results));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (NeedsConversion(outputs[i])) CastInto(results[i], outputs[i]);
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

void SoftmaxRow(std::span<float> row) {
  const float largest = std::ranges::max(row);
  static const FloatArrayFunction exponentiate = FindFloatArrayFunction("Exp");
  for (float& value : row) value -= largest;
  exponentiate(row.data(), row.data(), std::ssize(row));
  const auto sum = static_cast<float>(std::accumulate(row.begin(), row.end(), 0.0));
  for (float& value : row) value /= sum;
}

}  // namespace octet::internal
