#include "quant/samples/array.h"

namespace octet::internal {

Array ArrayOf(std::string name, Tensor tensor) {
  Array array{std::move(name), tensor.dtype(), tensor.shape()};
  array.read_rows = [tensor = std::move(tensor)](int64_t first, int64_t count) {
    return absl::StatusOr<Tensor>(SliceRows(tensor, first, count));
  };
  return array;
}

Tensor SliceRows(const Tensor& tensor, int64_t first, int64_t count) {
  if (tensor.rank() == 0) return tensor;
  Shape shape = tensor.shape();
  shape[0] = count;
  const auto owner = std::make_shared<Tensor>(tensor);
  std::byte* start = owner->data<std::byte>() + first * Product(shape, 1) * SizeOf(tensor.dtype());
  return {tensor.dtype(), std::move(shape), start, owner};
}

absl::StatusOr<Tensor> JoinRows(std::span<const Tensor> parts) {
  const Tensor& first = parts.front();
  if (parts.size() == 1) return first;
  Shape shape = first.shape();
  int64_t rows = 0;
  for (const Tensor& part : parts) {
    OCTET_REQUIRE(part.rank() > 0 && part.rank() == first.rank() && part.dtype() == first.dtype() &&
                      std::equal(shape.begin() + 1, shape.end(), part.shape().begin() + 1),
                  Describe(first), " and ", Describe(part), " cannot form one array");
    rows += part.shape()[0];
  }
  shape[0] = rows;
  OCTET_ASSIGN_OR_RETURN(Tensor joined, AllocateTensor(first.dtype(), shape));
  std::byte* next = joined.data<std::byte>();
  for (const Tensor& part : parts) next = std::copy_n(part.data<std::byte>(), part.bytes(), next);
  return joined;
}

absl::StatusOr<Tensor> PadRows(const Tensor& tensor, int64_t rows) {
  const int64_t present = tensor.shape()[0];
  if (present == rows) return tensor;
  Shape shape = tensor.shape();
  shape[0] = rows;
  OCTET_ASSIGN_OR_RETURN(Tensor padded, AllocateTensor(tensor.dtype(), shape));
  const Tensor last = SliceRows(tensor, present - 1, 1);
  std::byte* next = std::copy_n(tensor.data<std::byte>(), tensor.bytes(), padded.data<std::byte>());
  for (int64_t row = present; row < rows && last.bytes() > 0; ++row) {
    next = std::copy_n(last.data<std::byte>(), last.bytes(), next);
  }
  return padded;
}

}  // namespace octet::internal
