#include "kernels/format.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace octet::internal {

bool Quantization::operator==(const Quantization& other) const {
  return scale == other.scale && zero_point == other.zero_point && offset == other.offset &&
         (per_tensor() || axis == other.axis);
}

Format Format::Dense(DType dtype, const Shape& shape, const Shape& order) {
  Format format{dtype, shape, Shape(shape.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis)
    format.strides[*axis] = std::exchange(stride, stride * shape[*axis]);
  return format;
}

Format Format::RowMajor(DType dtype, const Shape& shape) {
  return {dtype, shape, DenseStrides(shape), {}};
}

Format Format::ChannelsLast(DType dtype, const Shape& shape) {
  return Dense(dtype, shape, ChannelsLastOrder(static_cast<int>(shape.size())));
}

bool Format::IsDense(const Shape& order) const {
  int64_t expected = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] != 1 && strides[*axis] != expected) return false;
    expected *= shape[*axis];
  }
  return true;
}

Shape Format::Order() const {
  const auto moves = [this](int axis) { return shape[axis] != 1 && strides[axis] != 0; };
  // An insertion sort, over the places of the axes that move.
  Shape order = RowMajorOrder(rank());
  for (int axis = 1; axis < rank(); ++axis) {
    if (!moves(axis)) continue;
    for (int place = axis, before = axis - 1; before >= 0; --before) {
      if (!moves(before)) continue;
      if (std::abs(strides[order[before]]) >= std::abs(strides[axis])) break;
      std::swap(order[before], order[std::exchange(place, before)]);
    }
  }
  return order;
}

int64_t Format::PixelStride() const {
  if (rank() < 2 || (shape[1] != 1 && strides[1] != 1)) return 0;
  int64_t pixel_stride = 0;
  int64_t pixels = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (axis == 1 || shape[axis] == 1) continue;
    if (pixels == 1) pixel_stride = strides[axis];
    if (pixel_stride < shape[1] || strides[axis] != pixel_stride * pixels) return 0;
    pixels *= shape[axis];
  }
  return pixels == 1 ? shape[1] : pixel_stride;
}

Shape RowMajorOrder(int rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape ChannelsLastOrder(int rank) {
  Shape order = RowMajorOrder(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace octet::internal
