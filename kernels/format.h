// How a kernel's operand lies in memory, and what its numbers mean.
#ifndef OCTET_KERNELS_FORMAT_H_
#define OCTET_KERNELS_FORMAT_H_

#include <cstdint>
#include <vector>

#include "graph/base/tensor.h"

namespace octet::internal {

// real = (level - zero_point) * scale. Writing, level = saturate(round(real / scale + offset) +
// zero_point). Each list has one entry, or one per index along `axis`; `offset` may be empty.
struct Quantization {
  std::vector<float> scale;  // Empty: not quantized.
  std::vector<int32_t> zero_point;
  std::vector<float> offset;  // In outputs only: a shift that the graph applies before quantizing.
  int axis = 1;

  bool empty() const { return scale.empty(); }
  bool per_tensor() const {
    return scale.size() <= 1 && zero_point.size() <= 1 && offset.size() <= 1;
  }
  float ScaleAt(int64_t index) const { return scale[scale.size() == 1 ? 0 : index]; }
  int32_t ZeroPointAt(int64_t index) const {
    return zero_point[zero_point.size() == 1 ? 0 : index];
  }
  float OffsetAt(int64_t index) const {
    return offset.empty() ? 0 : offset[offset.size() == 1 ? 0 : index];
  }
  bool operator==(const Quantization& other) const;
};

// Quantized activations are always uint8: the engine shifts int8 by 128.
struct Format {
  DType dtype = DType::kUndefined;
  Shape shape;    // In ONNX's order, whatever the layout.
  Shape strides;  // In elements; 0 broadcasts. The stride of an axis of extent 1 means nothing.
  Quantization quantization;

  // Gapless, with the axes in `order`, outermost first.
  static Format Dense(DType dtype, const Shape& shape, const Shape& order);
  static Format RowMajor(DType dtype, const Shape& shape);
  static Format ChannelsLast(DType dtype, const Shape& shape);

  bool defined() const { return dtype != DType::kUndefined; }
  bool quantized() const { return !quantization.empty(); }
  int rank() const { return static_cast<int>(shape.size()); }
  bool IsDense(const Shape& order) const;

  // The axes by falling stride. Axes that are broadcast or have extent 1 keep their place.
  Shape Order() const;

  // For a channels-last tensor, the elements from one pixel to the next: at least shape[1], and
  // more for some channels of a wider tensor. 0 for any other layout.
  int64_t PixelStride() const;
};

// {0, 1, ..., rank - 1} and {0, 2, ..., rank - 1, 1}.
Shape RowMajorOrder(int rank);
Shape ChannelsLastOrder(int rank);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_FORMAT_H_
