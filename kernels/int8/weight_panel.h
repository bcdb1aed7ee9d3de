// Reads a layer's weights a panel at a time, in a form that all packings start from.
#ifndef OCTET_KERNELS_INT8_WEIGHT_PANEL_H_
#define OCTET_KERNELS_INT8_WEIGHT_PANEL_H_

#include <cstdint>
#include <vector>

#include "kernels/conv_layout.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// The weights of a panel of output channels, as int16 and less their zero points. Channels past the
// end of the group are zero.
class WeightPanel {
 public:
  // `spec` must outlive this.
  WeightPanel(const ConvSpec& spec, const Target& target);

  // Panels count through the groups, and each group starts a new one.
  int64_t panel_count() const { return spec_.groups * panels_per_group_; }
  void Read(int64_t panel);

  // The panel's weights of an input channel and a tap; zeros past the last input channel.
  const int16_t* At(int64_t input, int64_t tap) const {
    return &values_[(input < layout_.inputs ? input * layout_.taps + tap : depth_) * width_];
  }

 private:
  const ConvSpec& spec_;
  const Target& target_;
  WeightLayout layout_;
  int64_t width_;
  int64_t depth_;
  int64_t panels_per_group_;
  std::vector<uint8_t> bytes_;
  std::vector<int16_t> values_;
};

// Uninitialized room for packed weights, aligned to a cache line.
Tensor AllocatePacked(int64_t bytes);

// What sums must start at to cancel the input's zero point, given the sums of the weights.
std::vector<int32_t> InitialSums(const std::vector<int32_t>& weight_sums, int32_t zero_point);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_WEIGHT_PANEL_H_
