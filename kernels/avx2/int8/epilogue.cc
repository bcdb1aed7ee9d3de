#include "kernels/avx2/int8/epilogue.h"

#include <algorithm>
#include <cmath>

#include "kernels/avx2/int8/epilogue_loops.h"
#include "kernels/avx2/int8/vectors.h"
#include "kernels/conv_layout.h"

namespace octet::internal {
namespace {

using Constants = Epilogue::Constants;

// Steps beyond this would overflow on their way to int32.
constexpr float kMaxSteps = 2e9;
// The error of an approximate activation that is accepted, in steps of the output.
constexpr float kMaxApproximationSteps = 0.05;

float ValueOr(const std::vector<float>& values, int64_t index, float absent) {
  return values.empty() ? absent : values[index];
}

void FoldChannel(const ConvSpec& spec, int64_t channel, Constants& c) {
  c.scale[channel] =
      ScaleOrOne(spec.input.quantization, channel) * ScaleOrOne(spec.weight_quantization, channel);
  c.shift[channel] = ValueOr(spec.bias, channel, 0);

  const Quantization& output = spec.output.quantization;
  const double to_steps = 1.0 / ScaleOrOne(output, channel);
  c.post_scale[channel] = ValueOr(spec.post_scale, channel, 1) * to_steps;
  c.post_shift[channel] =
      ValueOr(spec.post_shift, channel, 0) * to_steps + output.OffsetAt(channel);
  c.zero_point[channel] = ZeroPointOrZero(output, channel);

  const Quantization& residual = spec.residual.quantization;
  c.residual_scale[channel] = ScaleOrOne(residual, channel) * (c.residual_last ? to_steps : 1);
  (c.residual_last ? c.post_shift : c.shift)[channel] -=
      c.residual_scale[channel] * ZeroPointOrZero(residual, channel);
}

// Whether saturating the output to uint8 already does all that a Clip would.
bool SaturationImpliesClip(const Constants& c, int64_t channels) {
  if (c.activation.kind != Activation::kClip || c.output != DType::kUint8) return false;
  if (c.residual_last) return false;
  for (int64_t i = 0; i < channels; ++i) {
    const auto level = [&](float y) {
      return y * c.post_scale[i] + c.post_shift[i] + c.zero_point[i];
    };
    if (!(level(c.activation.alpha) < 0.5F && level(c.activation.beta) > 254.5F)) return false;
    if (c.post_scale[i] <= 0) return false;
  }
  return true;
}

// Without an activation between them, the two affine steps are one.
void MergeAffineSteps(Constants& c) {
  for (size_t i = 0; i < c.scale.size(); ++i) {
    c.scale[i] *= c.post_scale[i];
    c.shift[i] = std::fma(c.shift[i], c.post_scale[i], c.post_shift[i]);
    if (!c.residual_last) c.residual_scale[i] *= c.post_scale[i];
  }
  c.has_post = false;
  c.residual_last = false;
}

Constants Fold(const ConvSpec& spec) {
  Constants c;
  c.activation = spec.activation;
  c.residual = spec.residual.dtype;
  c.output = spec.output.dtype;
  c.residual_stride = spec.residual.PixelStride();
  c.output_stride = spec.output.PixelStride();
  c.residual_last = spec.residual_last && spec.residual.defined();
  c.has_post = c.output == DType::kUint8 || c.residual_last || !spec.post_scale.empty() ||
               !spec.post_shift.empty();
  const int64_t channels = spec.output_channels();
  for (auto* list : {&c.scale, &c.shift, &c.residual_scale, &c.post_scale, &c.post_shift}) {
    list->resize(channels + kLanes);
  }
  c.zero_point.resize(channels + kLanes);
  for (int64_t channel = 0; channel < channels; ++channel) FoldChannel(spec, channel, c);
  if (SaturationImpliesClip(c, channels)) c.activation = {};
  if (c.activation.kind == Activation::kNone) MergeAffineSteps(c);
  return c;
}

float LargestMagnitude(const std::vector<float>& values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

bool IsRequantization(const ConvSpec& spec, const Constants& c) {
  const float largest_sum = 255.0F * 255 * (spec.weights.size() / spec.output_channels());
  return c.output == DType::kUint8 && c.activation.kind == Activation::kNone &&
         !spec.residual.defined() && spec.dynamic == ConvSpec::Dynamic::kNo &&
         largest_sum * LargestMagnitude(c.scale) + LargestMagnitude(c.shift) < kMaxSteps;
}

bool AllowsQuickActivation(const Constants& c) {
  const float alpha = c.activation.kind == Activation::kSwish ? std::abs(c.activation.alpha) : 1;
  return c.output == DType::kUint8 &&
         kQuickActivationError * LargestMagnitude(c.post_scale) < kMaxApproximationSteps * alpha;
}

}  // namespace

Epilogue::Epilogue(const ConvSpec& spec)
    : constants_(Fold(spec)),
      requantizes_(IsRequantization(spec, constants_)),
      apply_(ChooseEpilogueLoop(constants_, AllowsQuickActivation(constants_))) {}

}  // namespace octet::internal
