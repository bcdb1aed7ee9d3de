// From the int32 sums of a layer to its output, as conv_spec.h defines it.
#ifndef OCTET_KERNELS_AVX2_INT8_EPILOGUE_H_
#define OCTET_KERNELS_AVX2_INT8_EPILOGUE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// A part of the output: up to kPanel channels of evenly spaced pixels.
struct OutputBlock {
  int64_t pixel = 0;
  int64_t pixels = 0;
  int64_t channel = 0;
  int channels = 0;
  int64_t pixel_step = 1;
};

// The most common epilogue, which kernels apply to sums that are still in registers:
// level = saturate(round(sum * scale + shift)). Each list starts at a block's channel.
struct Requantization {
  const float* scales;
  const float* shifts;
  uint8_t* output;
  int64_t stride;
};

// Swish or Gelu without a division: max(x, 0) - a p(a)^8, where a = min(|x|, limit).
struct QuickActivation {
  float limit;
  std::array<float, 5> polynomial;  // The constant term first.
};

class Epilogue {
 public:
  // With scales and zero points folded together as far as they go:
  //   y = activation(sum * scale + shift + residual * residual_scale)
  //   y = y * post_scale + post_shift + residual * residual_scale
  // Each list has an entry per channel, and a vector's worth of padding.
  struct Constants {
    std::vector<float> scale;
    std::vector<float> shift;
    std::vector<float> residual_scale;
    std::vector<float> post_scale;
    std::vector<float> post_shift;
    std::vector<int32_t> zero_point;
    Activation activation;
    std::optional<QuickActivation> quick;  // Replaces it, if close enough for the output.
    bool has_post = false;
    bool residual_last = false;
    DType residual = DType::kUndefined;
    DType output = DType::kUndefined;
    int64_t residual_stride = 0;
    int64_t output_stride = 0;
  };

  explicit Epilogue(const ConvSpec& spec);

  // `sums` has kPanel entries for each pixel. A dynamic layer gives each pixel's input scale.
  void Apply(const KernelArgs& args, const OutputBlock& block, const int32_t* sums,
             const float* pixel_scales = nullptr) const {
    apply_(constants_, args, block, sums, pixel_scales);
  }

  // Whether AsRequantization can stand in for Apply on a block of so many channels.
  bool Requantizes(int channels) const { return !level_shifts_.empty() && channels % 8 == 0; }

  Requantization AsRequantization(const KernelArgs& args, const OutputBlock& block) const {
    const Constants& c = constants_;
    return {&c.scale[block.channel], &level_shifts_[block.channel],
            static_cast<uint8_t*>(args.outputs[0]) + block.pixel * c.output_stride + block.channel,
            block.pixel_step * c.output_stride};
  }

  using Function = void (*)(const Constants&, const KernelArgs&, const OutputBlock&, const int32_t*,
                            const float*);

 private:
  Constants constants_;
  std::vector<float> level_shifts_;  // Of the Requantization; empty if there is none.
  Function apply_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_EPILOGUE_H_
