#include "kernels/avx2/int8/epilogue.h"

#include <algorithm>
#include <bit>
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

float LargestMagnitude(const std::vector<float>& values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

std::optional<QuickActivation> ChooseQuickActivation(const Constants& c) {
  // Each polynomial minimizes the largest error of its function.
  static constexpr struct {
    Activation::Kind kind;
    float error;
    QuickActivation quick;
  } kFits[] = {
      {Activation::kSwish,
       5.3e-4,
       {11, {0.91803908, -0.059361814, -0.012649918, 0.0025226812, -0.00013678283}}},
      {Activation::kGelu,
       5.7e-5,
       {4.8, {0.91671181, -0.089509212, -0.035925275, 0.0025991092, 0.00052674974}}},
      {Activation::kGeluTanh,
       3.7e-5,
       {4.8, {0.91679958, -0.089922949, -0.035487695, 0.0027453074, 0.00037717414}}},
  };
  const float alpha = c.activation.kind == Activation::kSwish ? c.activation.alpha : 1;
  if (c.output != DType::kUint8 || !(alpha >= 0.1F && alpha <= 10)) return std::nullopt;
  for (auto [kind, error, quick] : kFits) {
    if (kind != c.activation.kind) continue;
    if (error / alpha * LargestMagnitude(c.post_scale) > kMaxApproximationSteps) break;
    quick.limit /= alpha;
    float power = 1;
    for (float& coefficient : quick.polynomial) {
      coefficient *= power;
      power *= alpha;
    }
    return quick;
  }
  return std::nullopt;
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
  c.quick = ChooseQuickActivation(c);
  return c;
}

bool IsRequantization(const ConvSpec& spec, const Constants& c) {
  const float largest_sum = 255.0F * 255 * spec.weights.size() / spec.output_channels();
  return c.output == DType::kUint8 && c.activation.kind == Activation::kNone &&
         !spec.residual.defined() && spec.dynamic == ConvSpec::Dynamic::kNo &&
         largest_sum * LargestMagnitude(c.scale) + LargestMagnitude(c.shift) < kMaxSteps;
}

// The shifts with the zero points added, or nothing if the epilogue is no Requantization.
std::vector<float> LevelShifts(const ConvSpec& spec, const Constants& c) {
  if (!IsRequantization(spec, c)) return {};
  std::vector<float> shifts = c.shift;
  for (size_t i = 0; i < shifts.size(); ++i) {
    // A scale of few digits gives exact halves, which an odd zero point would round the other way.
    const bool has_ties = std::bit_cast<uint32_t>(c.scale[i]) % (1 << 16) == 0;
    if (has_ties && c.zero_point[i] % 2 != 0) return {};
    shifts[i] += c.zero_point[i];
  }
  return shifts;
}

}  // namespace

Epilogue::Epilogue(const ConvSpec& spec)
    : constants_(Fold(spec)),
      level_shifts_(LevelShifts(spec, constants_)),
      apply_(ChooseEpilogueLoop(constants_)) {}

}  // namespace octet::internal
