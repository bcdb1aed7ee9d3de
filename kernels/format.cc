#include "kernels/format.h"

#include <algorithm>
#include <numeric>

namespace octet::internal {

bool Quantization::operator==(const Quantization& other) const {
  return scale == other.scale && zero_point == other.zero_point && offset == other.offset &&
         (per_tensor() || axis == other.axis);
}

Format Format::Dense(DType dtype, const Shape& shape, const Shape& order) {
  return {
      dtype, shape, Permute(DenseStrides(Permute(shape, order)), InversePermutation(order)), {}};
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
  Shape places;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != 0) places.push_back(axis);
  }
  Shape sorted = places;
  std::stable_sort(sorted.begin(), sorted.end(), [this](int64_t a, int64_t b) {
    return std::abs(strides[a]) > std::abs(strides[b]);
  });
  Shape order = RowMajorOrder(rank());
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

int64_t Format::PixelStride() const {
  if (rank() < 2 || (shape[1] != 1 && strides[1] != 1)) return 0;
  const Shape order = ChannelsLastOrder(rank());
  int64_t pixel_stride = 0;
  int64_t pixels = 1;
  for (int i = rank() - 2; i >= 0; --i) {
    const int64_t axis = order[i];
    if (shape[axis] == 1) continue;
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
