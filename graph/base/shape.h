// Arithmetic on concrete shapes.
#ifndef OCTET_GRAPH_BASE_SHAPE_H_
#define OCTET_GRAPH_BASE_SHAPE_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "octet/tensor.h"

namespace octet::internal {

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return CeilDiv(value, multiple) * multiple;
}

// The product of extents [first, last); by default, of all.
int64_t Product(const Shape& shape, size_t first = 0, size_t last = SIZE_MAX);

// Row-major strides, in elements.
Shape DenseStrides(const Shape& shape);

// "[1,3,224,224]"; a negative extent prints as "?".
std::string ToString(const Shape& shape);

// NumPy's broadcast of two shapes.
absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

// Strides that read a tensor of `shape` and `strides` as if it had been broadcast to `target`.
Shape BroadcastStrides(const Shape& shape, const Shape& strides, const Shape& target);

// Maps an axis in [-rank, rank) to [0, rank).
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);

// Element i of the result is values[order[i]].
Shape Permute(const Shape& values, const Shape& order);
Shape InversePermutation(const Shape& order);

// Refuses negative extents, and tensors past the limits of limits.h.
absl::Status CheckShape(DType dtype, const Shape& shape);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_SHAPE_H_
