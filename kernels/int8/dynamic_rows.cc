#include "kernels/int8/dynamic_rows.h"

#include <algorithm>

#include "graph/base/rounding.h"
#include "kernels/conv_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

constexpr double kNanosecondsPerElement = 0.1;

}  // namespace

DynamicRows::DynamicRows(const ConvSpec& spec, const Target& target)
    : target_(target),
      per_row_(spec.dynamic == ConvSpec::Dynamic::kPerRow),
      rows_(spec.input.shape[0] * Product(spec.input.shape, 2)),
      depth_(spec.input_channels()),
      stride_(spec.input.PixelStride()) {}

size_t DynamicRows::scratch_bytes() const {
  return RoundUp(rows_ * (sizeof(float) + sizeof(int32_t)), 64) + RoundUp(rows_ * depth_, 64);
}

QuantizedRows DynamicRows::Quantize(const float* input, std::byte* scratch) const {
  const QuantizedRows result{
      reinterpret_cast<uint8_t*>(scratch + scratch_bytes() - RoundUp(rows_ * depth_, 64)),
      reinterpret_cast<float*>(scratch), reinterpret_cast<int32_t*>(scratch) + rows_};
  const auto measure = [&](int64_t begin, int64_t end) {
    float low = 0;
    float high = 0;
    for (int64_t row = begin; row < end; ++row)
      target_.int8.extend_range(input + row * stride_, depth_, low, high);
    return DynamicQuantization::OfRange(low, high);
  };
  const DynamicQuantization whole = per_row_ ? DynamicQuantization{} : measure(0, rows_);
  ParallelFor(rows_, kNanosecondsPerElement * depth_, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      const DynamicQuantization chosen = per_row_ ? measure(row, row + 1) : whole;
      result.scales[row] = chosen.scale;
      result.zero_points[row] = chosen.zero_point;
      const float offset = 0;
      target_.rows.quantize({input + row * stride_}, {&chosen.scale, &chosen.zero_point, &offset},
                            {result.levels + row * depth_}, {1, depth_});
    }
  });
  return result;
}

}  // namespace octet::internal
