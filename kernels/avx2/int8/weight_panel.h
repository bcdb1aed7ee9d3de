// Reads a layer's weights a panel at a time, in a form that all packings start from.
#ifndef OCTET_KERNELS_AVX2_INT8_WEIGHT_PANEL_H_
#define OCTET_KERNELS_AVX2_INT8_WEIGHT_PANEL_H_

#include <cstdint>
#include <vector>

#include "kernels/avx2/int8/vectors.h"
#include "kernels/conv_layout.h"

namespace octet::internal {

// The weights of kPanel output channels, as int16 and less their zero points. Channels past the end
// of the group are zero.
class WeightPanel {
 public:
  // `spec` must outlive this.
  explicit WeightPanel(const ConvSpec& spec);

  // Panels count through the groups, and each group starts a new one.
  int64_t panel_count() const { return spec_.groups * panels_per_group_; }
  void Read(int64_t panel);

  // The kPanel weights of an input channel and a tap; zeros past the last input channel.
  const int16_t* At(int64_t input, int64_t tap) const {
    return &values_[(input < layout_.inputs ? input * layout_.taps + tap : depth_) * kPanel];
  }

 private:
  const ConvSpec& spec_;
  WeightLayout layout_;
  int64_t depth_;
  int64_t panels_per_group_;
  std::vector<int16_t> values_;
};

// Uninitialized room for packed weights, aligned to a cache line.
Tensor AllocatePacked(int64_t bytes);

OCTET_AVX2_BEGIN

// Stores two vectors of kPanel int16 as [kPanel][2].
OCTET_INLINE void StoreInterleaved(void* to, __m256i first, __m256i second) {
  const __m256i low = _mm256_unpacklo_epi16(first, second);
  const __m256i high = _mm256_unpackhi_epi16(first, second);
  StoreVector(to, _mm256_permute2x128_si256(low, high, 0x20));
  StoreVector(static_cast<__m256i*>(to) + 1, _mm256_permute2x128_si256(low, high, 0x31));
}

// Adds kPanel int16 to as many int32.
OCTET_INLINE void AddWidened(int32_t* sums, __m256i values) {
  const __m256i low = _mm256_cvtepi16_epi32(_mm256_castsi256_si128(values));
  const __m256i high = _mm256_cvtepi16_epi32(_mm256_extracti128_si256(values, 1));
  StoreVector(sums, _mm256_add_epi32(LoadVector(sums), low));
  StoreVector(sums + kLanes, _mm256_add_epi32(LoadVector(sums + kLanes), high));
}

OCTET_AVX2_END

// What sums must start at to cancel the input's zero point, given the sums of the weights.
std::vector<int32_t> InitialSums(const std::vector<int32_t>& weight_sums, int32_t zero_point);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_WEIGHT_PANEL_H_
