#include "engine/plan/view.h"

#include <algorithm>
#include <utility>

namespace octet::internal {
namespace {

template <typename T>
void SliceChannels(std::vector<T>& values, int64_t start, int64_t count, int64_t step) {
  if (values.size() <= 1) return;
  std::vector<T> kept(count);
  for (int64_t i = 0; i < count; ++i) kept[i] = values[start + i * step];
  values = std::move(kept);
}

// Walks both shapes from the innermost axis. An axis of `target` may take part of an old axis, or
// several old axes that are contiguous.
std::optional<Shape> StridesAfterReshape(const Format& format, const Shape& target) {
  Shape strides(target.size());
  int axis = format.rank();
  int64_t available = 1;  // The elements, `stride` apart, that no new axis has taken yet.
  int64_t stride = 1;
  for (size_t i = target.size(); i-- > 0;) {
    while (available % target[i] != 0) {
      if (--axis < 0) return std::nullopt;
      if (format.shape[axis] == 1) continue;
      if (available == 1) stride = format.strides[axis];
      if (format.strides[axis] != stride * available) return std::nullopt;
      available *= format.shape[axis];
    }
    strides[i] = stride;
    stride *= target[i];
    available /= target[i];
  }
  return strides;
}

View WithLayout(const View& view, Shape shape, Shape strides) {
  return {view.buffer,
          view.offset,
          {view.dtype(), std::move(shape), std::move(strides), view.format.quantization}};
}

}  // namespace

View View::Transposed(const Shape& order) const {
  View result = WithLayout(*this, Permute(format.shape, order), Permute(format.strides, order));
  if (!format.quantization.per_tensor()) {
    result.format.quantization.axis =
        static_cast<int>(InversePermutation(order)[format.quantization.axis]);
  }
  return result;
}

View View::Sliced(int axis, int64_t start, int64_t count, int64_t step) const {
  View result = *this;
  result.offset += start * format.strides[axis] * static_cast<int64_t>(SizeOf(dtype()));
  result.format.shape[axis] = count;
  if (count > 1) result.format.strides[axis] *= step;
  if (Quantization& quantization = result.format.quantization; quantization.axis == axis) {
    SliceChannels(quantization.scale, start, count, step);
    SliceChannels(quantization.zero_point, start, count, step);
    SliceChannels(quantization.offset, start, count, step);
  }
  return result;
}

View View::BroadcastTo(const Shape& target) const {
  View result = WithLayout(*this, target, BroadcastStrides(format.shape, format.strides, target));
  if (!format.quantization.per_tensor())
    result.format.quantization.axis += static_cast<int>(target.size()) - format.rank();
  return result;
}

std::optional<View> View::Reshaped(const Shape& target) const {
  std::optional<Shape> strides =
      Product(target) == 0 ? DenseStrides(target) : StridesAfterReshape(format, target);
  if (!strides) return std::nullopt;
  View result = WithLayout(*this, target, *std::move(strides));
  if (format.quantization.per_tensor()) return result;
  const int old_axis = format.quantization.axis;
  for (int axis = 0; axis < result.format.rank(); ++axis) {
    if (target[axis] == shape()[old_axis] &&
        Product(target, 0, axis) == Product(shape(), 0, old_axis)) {
      result.format.quantization.axis = axis;
      return result;
    }
  }
  return std::nullopt;
}

View View::WithQuantization(Quantization quantization) const& {
  return {buffer, offset, {dtype(), shape(), format.strides, std::move(quantization)}};
}

View View::WithQuantization(Quantization quantization) && {
  format.quantization = std::move(quantization);
  return std::move(*this);
}

bool View::SameAs(const View& other) const {
  if (buffer != other.buffer || offset != other.offset || dtype() != other.dtype() ||
      shape() != other.shape())
    return false;
  for (int axis = 0; axis < format.rank(); ++axis) {
    if (shape()[axis] != 1 && format.strides[axis] != other.format.strides[axis]) return false;
  }
  return format.quantization == other.format.quantization;
}

}  // namespace octet::internal
