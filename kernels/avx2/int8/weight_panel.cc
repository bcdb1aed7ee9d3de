#include "kernels/avx2/int8/weight_panel.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace octet::internal {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;

OCTET_AVX2_BEGIN

OCTET_INLINE void StoreCentered(int16_t* to, __m128i bytes, DType dtype, __m256i zero_points) {
  const __m256i wide =
      dtype == DType::kInt8 ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes);
  StoreVector(to, _mm256_sub_epi16(wide, zero_points));
}

// Interleaving the two halves of the rows four times over transposes 16 x 16 bytes.
OCTET_INLINE void Transpose(__m128i (&rows)[kPanel]) {
  OCTET_UNROLL
  for (int round = 0; round < 4; ++round) {
    __m128i mixed[kPanel];
    OCTET_UNROLL
    for (int i = 0; i < kPanel / 2; ++i) {
      mixed[2 * i] = _mm_unpacklo_epi8(rows[i], rows[i + kPanel / 2]);
      mixed[2 * i + 1] = _mm_unpackhi_epi8(rows[i], rows[i + kPanel / 2]);
    }
    OCTET_UNROLL
    for (int i = 0; i < kPanel; ++i) rows[i] = mixed[i];
  }
}

// Reads as much of a full panel as whole vectors can, and returns the depth that it reached.
int64_t ReadVectors(const uint8_t* weights, DType dtype, const WeightLayout& layout,
                    const int16_t* zero_points, int16_t* values) {
  const int64_t depth = layout.inputs * layout.taps;
  const __m256i zeros = LoadVector(zero_points);
  int64_t k = 0;
  if (layout.output_stride == depth && layout.input_stride == layout.taps) {
    for (; k + kPanel <= depth; k += kPanel) {
      __m128i rows[kPanel];
      OCTET_UNROLL
      for (int i = 0; i < kPanel; ++i) rows[i] = Load16Bytes(weights + i * depth + k);
      Transpose(rows);
      OCTET_UNROLL
      for (int i = 0; i < kPanel; ++i)
        StoreCentered(values + (k + i) * kPanel, rows[i], dtype, zeros);
    }
  } else if (layout.taps == 1) {
    for (; k < depth; ++k) {
      StoreCentered(values + k * kPanel, Load16Bytes(weights + k * layout.input_stride), dtype,
                    zeros);
    }
  }
  return k;
}

OCTET_AVX2_END

}  // namespace

WeightPanel::WeightPanel(const ConvSpec& spec)
    : spec_(spec),
      layout_(spec),
      depth_(layout_.inputs * layout_.taps),
      panels_per_group_(CeilDiv(layout_.outputs, kPanel)),
      values_((depth_ + 1) * kPanel) {}

void WeightPanel::Read(int64_t panel) {
  const int64_t group = panel / panels_per_group_;
  const int64_t first = panel % panels_per_group_ * kPanel;
  const int64_t channels = std::min<int64_t>(kPanel, layout_.outputs - first);
  int16_t zero_points[kPanel] = {};
  for (int64_t i = 0; i < channels; ++i) {
    zero_points[i] =
        ZeroPointOrZero(spec_.weight_quantization, group * layout_.outputs + first + i);
  }
  const DType dtype = spec_.weights.dtype();
  const uint8_t* weights = spec_.weights.data<uint8_t>() + layout_.Index(group, first, 0, 0);
  int64_t k =
      channels == kPanel ? ReadVectors(weights, dtype, layout_, zero_points, values_.data()) : 0;
  for (; k < depth_; ++k) {
    const int64_t index = layout_.Index(0, 0, k / layout_.taps, k % layout_.taps);
    for (int64_t i = 0; i < kPanel; ++i) {
      values_[k * kPanel + i] =
          i < channels
              ? WeightAt(weights, dtype, index + i * layout_.output_stride) - zero_points[i]
              : 0;
    }
  }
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
