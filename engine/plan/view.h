// Strided views of a plan's buffers. Changing a view moves no data.
#ifndef OCTET_ENGINE_PLAN_VIEW_H_
#define OCTET_ENGINE_PLAN_VIEW_H_

#include <optional>

#include "kernels/format.h"

namespace octet::internal {

struct View {
  int buffer = -1;     // -1: no view.
  int64_t offset = 0;  // In bytes.
  Format format;

  bool defined() const { return buffer >= 0; }
  const Shape& shape() const { return format.shape; }
  DType dtype() const { return format.dtype; }

  // Axis i of the result is axis order[i] of this view.
  View Transposed(const Shape& order) const;
  View Sliced(int axis, int64_t start, int64_t count, int64_t step = 1) const;
  View BroadcastTo(const Shape& target) const;
  // Nothing if the strides, or a quantization per channel, do not allow it.
  std::optional<View> Reshaped(const Shape& target) const;
  View WithQuantization(Quantization quantization) const&;
  View WithQuantization(Quantization quantization) &&;

  // The same elements in the same places, with the same meaning.
  bool SameAs(const View& other) const;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_VIEW_H_
