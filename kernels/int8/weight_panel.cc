#include "kernels/int8/weight_panel.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace octet::internal {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;

}  // namespace

WeightPanel::WeightPanel(const ConvSpec& spec, const Target& target)
    : spec_(spec),
      target_(target),
      layout_(spec),
      width_(target.int8.panel),
      depth_(layout_.inputs * layout_.taps),
      panels_per_group_(CeilDiv(layout_.outputs, width_)),
      bytes_(depth_ * width_),
      values_((depth_ + 1) * width_) {}

void WeightPanel::Read(int64_t panel) {
  const int64_t group = panel / panels_per_group_;
  const int64_t first = panel % panels_per_group_ * width_;
  const int64_t channels = std::min(width_, layout_.outputs - first);
  int16_t zero_points[kWidestPanel] = {};
  for (int64_t i = 0; i < channels; ++i) {
    zero_points[i] =
        ZeroPointOrZero(spec_.weight_quantization, group * layout_.outputs + first + i);
  }
  if (channels < width_) std::ranges::fill(bytes_, 0);
  const uint8_t* const weights = spec_.weights.data<uint8_t>() + layout_.Index(group, first, 0, 0);
  // A run is as much of the depth as is evenly spaced.
  const int64_t run =
      layout_.taps == 1 || layout_.input_stride == layout_.taps ? depth_ : layout_.taps;
  const int64_t spacing = layout_.taps == 1 ? layout_.input_stride : 1;
  for (int64_t k = 0; k < depth_; k += run) {
    target_.rows.move(
        1, {weights + k / layout_.taps * layout_.input_stride, spacing, layout_.output_stride},
        {&bytes_[k * width_], width_}, {run, channels});
  }
  target_.int8.center_weights(bytes_.data(), spec_.weights.dtype(), zero_points, depth_,
                              values_.data());
}

Tensor AllocatePacked(int64_t bytes) {
  if (bytes < kHugePageBytes) return Tensor::Uninitialized(DType::kUint8, {bytes});
  // Huge pages are quicker to fill and to stream through. The advice may be ignored.
  static constexpr std::align_val_t kAlignment{kHugePageBytes};
  void* const data = ::operator new(bytes, kAlignment);
  madvise(data, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return {DType::kUint8, {bytes}, data, {data, [](void* p) { ::operator delete(p, kAlignment); }}};
}

std::vector<int32_t> InitialSums(const std::vector<int32_t>& weight_sums, int32_t zero_point) {
  std::vector<int32_t> initial(weight_sums.size());
  for (size_t i = 0; i < initial.size(); ++i) initial[i] = -int64_t{zero_point} * weight_sums[i];
  return initial;
}

}  // namespace octet::internal
