#include "kernels/int8/epilogue.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>

#include "kernels/conv_layout.h"

namespace octet::internal {
namespace {

// Steps beyond this would overflow on their way to int32.
constexpr float kMaxSteps = 2e9;
// The error of an approximate activation that is accepted, in steps of the output.
constexpr float kMaxApproximationSteps = 0.05;

// The constants of one channel, in the order of EpilogueSteps::List.
struct Channel {
  float scale;
  float shift;
  float residual_scale;
  float low;
  float high;
  float post_scale;
  float post_shift;
  int32_t zero_point;
};
using Channels = std::vector<Channel>;

float ValueOr(const std::vector<float>& values, int64_t index, float absent) {
  return values.empty() ? absent : values[index];
}

Channel FoldChannel(const ConvSpec& spec, bool residual_last, int64_t channel) {
  const Quantization& output = spec.output.quantization;
  const Quantization& residual = spec.residual.quantization;
  const double to_steps = 1.0 / ScaleOrOne(output, channel);
  Channel c{};
  c.scale =
      ScaleOrOne(spec.input.quantization, channel) * ScaleOrOne(spec.weight_quantization, channel);
  c.shift = ValueOr(spec.bias, channel, 0);
  c.post_scale = ValueOr(spec.post_scale, channel, 1) * to_steps;
  c.post_shift = ValueOr(spec.post_shift, channel, 0) * to_steps + output.OffsetAt(channel);
  c.zero_point = ZeroPointOrZero(output, channel);
  c.residual_scale = ScaleOrOne(residual, channel) * (residual_last ? to_steps : 1);
  (residual_last ? c.post_shift : c.shift) -= c.residual_scale * ZeroPointOrZero(residual, channel);
  return c;
}

// Turns a Clip into bounds that hold after the post scale and shift. Those that saturating the
// output to uint8 implies are left out.
void MoveClipToTheEnd(EpilogueSteps& steps, Channels& channels) {
  if (!std::ranges::all_of(channels, [](const Channel& c) { return std::isnormal(c.post_scale); }))
    return;
  const bool saturates = steps.output == DType::kUint8 && steps.residual_last == DType::kUndefined;
  const float highest = steps.activation.beta;
  const float lowest = std::min(steps.activation.alpha, highest);
  for (Channel& c : channels) {
    const float first = std::fma(lowest, c.post_scale, c.post_shift);
    const float second = std::fma(highest, c.post_scale, c.post_shift);
    c.low = std::min(first, second);
    c.high = std::max(first, second);
    steps.has_low |= saturates ? !(c.low + c.zero_point < 0.5F) : std::isfinite(c.low);
    steps.has_high |= saturates ? !(c.high + c.zero_point > 254.5F) : std::isfinite(c.high);
  }
  steps.activation = {};
}

// Without an activation between them, the two affine steps are one.
void MergeAffineSteps(const EpilogueSteps& steps, Channels& channels) {
  for (Channel& c : channels) {
    c.scale *= c.post_scale;
    c.shift = std::fma(c.shift, c.post_scale, c.post_shift);
    if (steps.residual_last == DType::kUndefined) c.residual_scale *= c.post_scale;
    c.post_scale = 1;
    c.post_shift = 0;
  }
}

QuickActivation ChooseQuickActivation(const Activation& activation, float steps_per_unit) {
  // Each polynomial minimizes the largest error of its function. The shortest come first.
  static constexpr struct {
    Activation::Kind kind;
    float error;
    QuickActivation quick;
  } kFits[] = {
      {Activation::kSwish,
       5.3e-4,
       {11, 4, {0.91803908, -0.059361814, -0.012649918, 0.0025226812, -0.00013678283}}},
      {Activation::kSwish,
       2e-4,
       {12,
        5,
        {0.916994333, -0.0560629889, -0.0157489292, 0.00369488937, -0.00032361527,
         1.03564007e-05}}},
      {Activation::kSwish,
       6e-5,
       {12,
        7,
        {0.916728914, -0.0556973889, -0.0155199328, 0.00320050097, -7.87861936e-05, -4.15943105e-05,
         4.94265851e-06, -1.71284029e-07}}},
      {Activation::kGelu,
       5.7e-5,
       {4.8, 4, {0.91671181, -0.089509212, -0.035925275, 0.0025991092, 0.00052674974}}},
      {Activation::kGelu,
       2e-6,
       {6.4,
        5,
        {0.917003453, -0.0914909765, -0.0317216553, -0.001108133, 0.0019396313, -0.000190942694}}},
      {Activation::kGeluTanh,
       3.7e-5,
       {4.8, 4, {0.91679958, -0.089922949, -0.035487695, 0.0027453074, 0.00037717414}}},
  };
  const float alpha = activation.kind == Activation::kSwish ? activation.alpha : 1;
  if (!(alpha >= 0.1F && alpha <= 10)) return {};
  for (auto [kind, error, quick] : kFits) {
    if (kind != activation.kind) continue;
    if (error / alpha * steps_per_unit > kMaxApproximationSteps) continue;
    quick.limit /= alpha;
    float power = 1;
    for (float& coefficient : quick.polynomial) {
      coefficient *= power;
      power *= alpha;
    }
    return quick;
  }
  return {};
}

bool MayOverflow(const ConvSpec& spec, const EpilogueSteps& steps, const Channel& c) {
  const float largest_sum = 255.0F * 255 * spec.weights.size() / spec.output_channels();
  const float residual = spec.residual.defined() ? 255 * std::abs(c.residual_scale) : 0;
  const float before = std::max(largest_sum * std::abs(c.scale) + std::abs(c.shift) + residual,
                                steps.has_low ? c.low : 0);
  // No activation gives more than its slope and its bounds allow.
  const float parameter = std::max(1.0F, std::abs(steps.activation.alpha));
  return !((before + 1) * parameter * std::abs(c.post_scale) + std::abs(c.post_shift) + residual <
           kMaxSteps);
}

// A scale of few digits gives exact halves, which an odd zero point would round the other way.
bool ZeroPointMovesTies(const Channel& c) {
  return std::bit_cast<uint32_t>(c.scale * c.post_scale) % (1 << 16) == 0 && c.zero_point % 2 != 0;
}

void FoldRounding(const ConvSpec& spec, EpilogueSteps& steps, Channels& channels) {
  float steps_per_unit = 0;
  steps.rounds_with_care =
      spec.dynamic != ConvSpec::Dynamic::kNo || spec.residual.dtype == DType::kFloat32;
  for (const Channel& c : channels) {
    steps_per_unit = std::max(steps_per_unit, std::abs(c.post_scale));
    steps.rounds_with_care |= MayOverflow(spec, steps, c) || ZeroPointMovesTies(c);
  }
  steps.quick = ChooseQuickActivation(steps.activation, steps_per_unit);
  if (steps.rounds_with_care) return;
  const bool linear = steps.activation.kind == Activation::kNone;
  for (Channel& c : channels) {
    for (float* value : {linear ? &c.shift : &c.post_shift, &c.low, &c.high})
      *value += c.zero_point;
  }
  if (linear || steps.quick.limit > 0 || steps.activation.kind == Activation::kHardSwish)
    steps.form = EpilogueSteps::kCommon;
  if (linear && !steps.has_low && !spec.residual.defined())
    steps.form = EpilogueSteps::kRequantizes;
}

Tensor ListByPanels(const Channels& channels, const PanelLayout& layout) {
  const int64_t panels_per_group = CeilDiv(layout.group, layout.panel);
  Tensor lists(DType::kFloat32, {std::ssize(channels) / layout.group * panels_per_group,
                                 EpilogueSteps::kLists, kWidestPanel});
  for (int64_t i = 0; i < std::ssize(channels); ++i) {
    const int64_t panel = i / layout.group * panels_per_group + i % layout.group / layout.panel;
    uint32_t* const lane = lists.data<uint32_t>() + panel * EpilogueSteps::kLists * kWidestPanel +
                           i % layout.group % layout.panel;
    const auto bits = std::bit_cast<std::array<uint32_t, EpilogueSteps::kLists>>(channels[i]);
    for (size_t list = 0; list < bits.size(); ++list) lane[list * kWidestPanel] = bits[list];
  }
  return lists;
}

Epilogue::Folded Fold(const ConvSpec& spec, const Target& target, const PanelLayout& layout) {
  const bool residual_last = spec.residual_last && spec.residual.defined();
  EpilogueSteps steps{
      .output = spec.output.dtype, .activation = spec.activation, .activate = target.rows.activate};
  (residual_last ? steps.residual_last : steps.residual_first) = spec.residual.dtype;
  Channels channels;
  for (int64_t channel = 0; channel < spec.output_channels(); ++channel)
    channels.push_back(FoldChannel(spec, residual_last, channel));
  if (steps.activation.kind == Activation::kClip) MoveClipToTheEnd(steps, channels);
  if (steps.activation.kind == Activation::kNone) MergeAffineSteps(steps, channels);
  if (steps.output == DType::kUint8) FoldRounding(spec, steps, channels);
  return {spec, steps, ListByPanels(channels, layout)};
}

template <typename T>
bool SameBits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0);
}

bool SameLevels(const Quantization& a, const Quantization& b) {
  return SameBits(a.scale, b.scale) && SameBits(a.zero_point, b.zero_point) &&
         SameBits(a.offset, b.offset);
}

bool SameValues(const Format& a, const Format& b) {
  return a.dtype == b.dtype && SameLevels(a.quantization, b.quantization);
}

bool SameEpilogue(const ConvSpec& a, const ConvSpec& b) {
  const auto settings = [](const ConvSpec& s) {
    return std::tuple(s.output_channels(), s.dynamic, s.residual_last, s.activation.kind,
                      s.activation.alpha, s.activation.beta);
  };
  return settings(a) == settings(b) && SameValues(a.input, b.input) &&
         SameValues(a.residual, b.residual) && SameValues(a.output, b.output) &&
         SameLevels(a.weight_quantization, b.weight_quantization) && SameBits(a.bias, b.bias) &&
         SameBits(a.post_scale, b.post_scale) && SameBits(a.post_shift, b.post_shift);
}

}  // namespace

Epilogue::Epilogue(const ConvSpec& spec, const Target& target, const PanelLayout& layout,
                   WeightCache& cache)
    : folded_(cache.Get<Folded>(
          spec.weights,
          absl::StrCat(target.rows.name, " epilogue ", layout.group, " ", layout.panel),
          [&] { return Fold(spec, target, layout); })),
      output_size_(SizeOf(spec.output.dtype)),
      output_stride_(spec.output.PixelStride() * output_size_),
      residual_size_(spec.residual.defined() ? SizeOf(spec.residual.dtype) : 0),
      residual_stride_(spec.residual.PixelStride() * residual_size_) {
  // Layers may share their weights and nothing else.
  if (!SameEpilogue(folded_->source, spec))
    folded_ = std::make_shared<Folded>(Fold(spec, target, layout));
}

}  // namespace octet::internal
