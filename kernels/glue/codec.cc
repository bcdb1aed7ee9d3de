#include "kernels/glue/codec.h"

#include <algorithm>
#include <cmath>

namespace octet::internal {
namespace {

// One long row is faster than many short ones.
Extent JoinRows(Extent extent, const Levels& levels, int64_t from_stride, int64_t to_stride) {
  const bool uniform = levels.row_stride == 0 && levels.column_stride == 0;
  const bool gapless = from_stride == extent.width && to_stride == extent.width;
  return uniform && gapless ? Extent{1, extent.rows * extent.width} : extent;
}

}  // namespace

Codec::Codec(const Quantization& quantization, Use use, const RowOps& ops) : ops_(ops) {
  if (quantization.empty()) return;
  const size_t count = std::max(
      {quantization.scale.size(), quantization.zero_point.size(), quantization.offset.size()});
  inverted_ = use == kWrite && std::ranges::all_of(quantization.scale, [](float scale) {
                return std::isnormal(1 / scale);
              });
  const auto for_each_channel = [count]<typename T>(const std::vector<T>& values) {
    return values.size() == count ? values : std::vector<T>(count, values.empty() ? 0 : values[0]);
  };
  scale_ = for_each_channel(quantization.scale);
  zero_point_ = for_each_channel(quantization.zero_point);
  offset_ = for_each_channel(quantization.offset);
  if (!inverted_) return;
  float* const scale = scale_.data();
#pragma omp simd
  for (size_t i = 0; i < count; ++i) scale[i] = 1 / scale[i];
}

Levels Codec::LevelsAt(const Channels& channels) const {
  const auto [first, row_stride, column_stride] = per_tensor() ? Channels{0, 0, 0} : channels;
  return {&scale_[first], &zero_point_[first], &offset_[first],
          inverted_,      row_stride,          column_stride};
}

Block<const float> Codec::Read(const Block<const void>& from, Extent extent, float* buffer,
                               const Channels& channels) const {
  if (!quantized()) return from.As<const float>();
  const Levels levels = LevelsAt(channels);
  const Block<float> values{buffer, extent.width};
  ops_.dequantize(from.As<const uint8_t>(), levels, values,
                  JoinRows(extent, levels, from.row_stride, values.row_stride));
  return values;
}

void Codec::Write(const Block<const float>& values, const Block<void>& to, Extent extent,
                  const Channels& channels) const {
  if (quantized()) {
    const Levels levels = LevelsAt(channels);
    ops_.quantize(values, levels, to.As<uint8_t>(),
                  JoinRows(extent, levels, values.row_stride, to.row_stride));
  } else if (values.data != to.data) {
    ops_.move(sizeof(float), values, to, extent);
  }
}

bool SameEncoding(const Format& from, const Format& to) {
  if (from.dtype != to.dtype) return false;
  return (!from.quantized() && !to.quantized()) || from.quantization == to.quantization;
}

}  // namespace octet::internal
