#include "kernels/glue/level_mix.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/base/rounding.h"
#include "kernels/glue/elementwise_tiling.h"
#include "kernels/glue/glue.h"

namespace octet::internal {
namespace {

constexpr int64_t kTileElements = 32 << 10;
constexpr int64_t kMaxChannels = 2048;

// An input whose steps are this much coarser than the output's would lose them to cancellation.
constexpr float kMaxScaleRatio = 64;

class LevelMixKernel : public GlueKernel {
 public:
  // For a product, `spec.b` is the gate; `swapped` says that it comes first among the inputs.
  LevelMixKernel(const ElementwiseSpec& spec, bool swapped, const RowOps& ops)
      : GlueKernel(ops, "elementwise_levels"),
        op_(spec.op),
        swapped_(swapped),
        codecs_{Codec(spec.output.quantization, Codec::kWrite, ops),
                Codec(spec.a.quantization, Codec::kRead, ops),
                Codec(spec.b.quantization, Codec::kRead, ops)},
        tiling_(TileElementwise(spec, kTileElements)),
        per_column_(gates() && tiling_.column_stride(kB) != 0) {
    for (const Codec& codec : codecs_) per_column_ |= !codec.per_tensor();
    if (spec.activation.kind != Activation::kClip) return;
    const Quantization& output = spec.output.quantization;
    const auto level = [&](float value) {
      return RoundAndSaturate(value / output.ScaleAt(0) + output.OffsetAt(0), output.ZeroPointAt(0),
                              0, 255);
    };
    highest_ = level(spec.activation.beta);
    lowest_ = std::min<int32_t>(level(spec.activation.alpha), highest_);
  }

  // Whether the rows of a tile are contiguous, and all have the same coefficients.
  bool SuitsLayout() const {
    for (const TileOperand operand : {kOutput, kA, kB}) {
      const Channels channels = ChannelsOf(tiling_, operand);
      const bool is_gate = operand == kB && gates();
      const bool scalar = is_gate && tiling_.column_stride(kB) == 0 && channels.column_stride == 0;
      if (channels.row_stride != 0 || (tiling_.column_stride(operand) != 1 && !scalar))
        return false;
      if (is_gate && tiling_.row_stride(kB) != 0) return false;
    }
    return codecs_[kOutput].LevelsAt().inverted &&
           (!per_column_ || (tiling_.tile().width <= kMaxChannels && tiling_.tile().rows > 1));
  }

  absl::Status Run(const KernelArgs& args) const override {
    const void* const a = args.inputs[swapped_ ? 1 : 0];
    const void* const b = args.inputs[swapped_ ? 0 : 1];
    auto* const output = static_cast<uint8_t*>(args.outputs[0]);
    tiling_.ForEach(0.12, [&](const Tiling::PerOperand& offsets, Extent extent) {
      const void* const first_b = codecs_[kB].At(b, offsets[kB]);
      Coefficients coefficients;
      const LevelMix mix = Prepare(first_b, offsets, per_column_ ? extent.width : 1, coefficients);
      const Block<uint8_t> to = tiling_.BlockOf(kOutput, output + offsets[kOutput]);
      if (!codecs_[kA].quantized()) {
        const Levels gated{mix.a_factor, mix.a_zero, mix.shift, true, 0, per_column_};
        return ops_.quantize(tiling_.BlockOf(kA, static_cast<const float*>(a) + offsets[kA]), gated,
                             to, extent);
      }
      ops_.mix_levels(tiling_.BlockOf(kA, static_cast<const uint8_t*>(a) + offsets[kA]),
                      tiling_.BlockOf(kB, gates() ? nullptr : static_cast<const uint8_t*>(first_b)),
                      mix, to, extent);
    });
    return absl::OkStatus();
  }

 private:
  struct Coefficients {
    alignas(32) int32_t a_zero[kMaxChannels];
    alignas(32) float a_factor[kMaxChannels];
    alignas(32) float b_factor[kMaxChannels];
    alignas(32) float shift[kMaxChannels];
  };

  bool gates() const { return op_ == ElementwiseSpec::kMul; }

  LevelMix Prepare(const void* b, const Tiling::PerOperand& offsets, int64_t columns,
                   Coefficients& c) const {
    const Levels of_output = codecs_[kOutput].LevelsAt(ChannelsOf(tiling_, kOutput, offsets));
    static constexpr float kOne = 1;
    static constexpr int32_t kZero = 0;
    const Levels of_a = codecs_[kA].quantized()
                            ? codecs_[kA].LevelsAt(ChannelsOf(tiling_, kA, offsets))
                            : Levels{&kOne, &kZero};
    for (int64_t i = 0; i < columns; ++i) {
      const int64_t out = i * of_output.column_stride;
      c.a_zero[i] = of_a.zero_point[i * of_a.column_stride];
      c.a_factor[i] = of_a.scale[i * of_a.column_stride] * of_output.scale[out];
      c.shift[i] = of_output.offset[out] + static_cast<float>(of_output.zero_point[out]);
    }
    const Channels b_channels = ChannelsOf(tiling_, kB, offsets);
    if (gates()) {
      const int64_t step = tiling_.column_stride(kB);
      c.b_factor[0] = 0;
      const float* const gate =
          codecs_[kB].Read({b}, {1, step == 0 ? 1 : columns}, c.b_factor, b_channels).data;
      ops_.combine(ElementwiseSpec::kMul, {c.a_factor}, {gate, 0, step}, {c.a_factor},
                   {1, columns});
    } else {
      const Levels of_b = codecs_[kB].LevelsAt(b_channels);
      const float sign = op_ == ElementwiseSpec::kSub ? -1 : 1;
      for (int64_t i = 0; i < columns; ++i) {
        const int64_t at = i * of_b.column_stride;
        c.b_factor[i] = sign * of_b.scale[at] * of_output.scale[i * of_output.column_stride];
        c.shift[i] -= c.b_factor[i] * static_cast<float>(of_b.zero_point[at]);
      }
    }
    return {c.a_zero, c.a_factor, c.b_factor, c.shift, per_column_, lowest_, highest_};
  }

  ElementwiseSpec::Op op_;
  bool swapped_;
  std::array<Codec, kTensors> codecs_;
  Tiling tiling_;
  bool per_column_;
  uint8_t lowest_ = 0;
  uint8_t highest_ = 255;
};

bool IsLinear(const ElementwiseSpec& spec) {
  if (!spec.output.quantized()) return false;
  if (!spec.a.quantized())
    return spec.op == ElementwiseSpec::kMul && spec.activation.kind == Activation::kNone;
  const bool clips =
      spec.activation.kind == Activation::kClip && spec.output.quantization.per_tensor();
  if (spec.activation.kind != Activation::kNone && !clips) return false;
  if (spec.op == ElementwiseSpec::kMul) return true;
  return (spec.op == ElementwiseSpec::kAdd || spec.op == ElementwiseSpec::kSub) &&
         spec.b.quantized() &&
         std::ranges::max(spec.b.quantization.scale) <=
             kMaxScaleRatio * std::ranges::min(spec.output.quantization.scale);
}

std::unique_ptr<Kernel> MakeInOrder(const ElementwiseSpec& spec, bool swapped, const RowOps& ops) {
  if (!IsLinear(spec)) return nullptr;
  auto kernel = std::make_unique<LevelMixKernel>(spec, swapped, ops);
  return kernel->SuitsLayout() ? std::move(kernel) : nullptr;
}

}  // namespace

std::unique_ptr<Kernel> MakeLevelMix(const ElementwiseSpec& spec, const RowOps& ops) {
  std::unique_ptr<Kernel> kernel = MakeInOrder(spec, false, ops);
  if (kernel != nullptr || spec.op != ElementwiseSpec::kMul) return kernel;
  ElementwiseSpec swapped = spec;
  std::swap(swapped.a, swapped.b);
  return MakeInOrder(swapped, true, ops);
}

}  // namespace octet::internal
