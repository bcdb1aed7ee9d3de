#include "kernels/float/epilogue.h"

namespace octet::internal {

FloatEpilogue::FloatEpilogue(const ConvSpec& spec, const Target& target, bool overshoots)
    : ops_(target.rows),
      lanes_(target.floats.lanes),
      residual_(spec.residual.quantization, Codec::kRead, ops_),
      output_(spec.output.quantization, Codec::kWrite, ops_),
      residual_stride_(spec.residual.PixelStride()),
      output_stride_(spec.output.PixelStride()),
      buffers_sums_(overshoots || output_.quantized()),
      activation_(spec.activation),
      bias_(spec.bias),
      post_scale_(spec.post_scale),
      post_shift_(spec.post_shift) {
  bias_.resize(spec.output_channels() + lanes_);
  if (spec.residual.defined()) {
    const bool only_step =
        activation_.kind == Activation::kNone && post_scale_.empty() && post_shift_.empty();
    residual_stage_ = spec.residual_last && !only_step      ? kLast
                      : overshoots || residual_.quantized() ? kBeforeActivation
                                                            : kInRegisters;
  }
  if (activation_.kind == Activation::kClip && residual_stage_ != kBeforeActivation)
    std::swap(clip_, activation_);
}

int64_t FloatEpilogue::BufferFloats(Extent extent) const {
  return PaddedFloats(extent) * (residual_.quantized() ? 2 : buffers_sums_ ? 1 : 0);
}

Block<const void> FloatEpilogue::ResidualOf(const KernelArgs& args, const PixelBlock& block) const {
  return {residual_.At(args.inputs[1], block.pixel * residual_stride_ + block.channel),
          block.pixel_step * residual_stride_};
}

Block<void> FloatEpilogue::OutputOf(const KernelArgs& args, const PixelBlock& block) const {
  return {output_.At(args.outputs[0], block.pixel * output_stride_ + block.channel),
          block.pixel_step * output_stride_};
}

Block<float> FloatEpilogue::SumsOf(const KernelArgs& args, const PixelBlock& block,
                                   float* buffer) const {
  return buffers_sums_ ? Block<float>{buffer, RoundUp(block.extent.width, lanes_)}
                       : OutputOf(args, block).As<float>();
}

FloatSink FloatEpilogue::Begin(const KernelArgs& args, const PixelBlock& block,
                               float* buffer) const {
  FloatSink sink{.bias = &bias_[block.channel], .clip = clip_, .to = SumsOf(args, block, buffer)};
  if (residual_stage_ == kInRegisters) sink.residual = ResidualOf(args, block).As<const float>();
  return sink;
}

void FloatEpilogue::Finish(const KernelArgs& args, const PixelBlock& block, float* buffer) const {
  const Block<float> sums = SumsOf(args, block, buffer);
  const Extent extent = block.extent;
  const Channels channels{.first = block.channel};
  const auto apply = [&](ElementwiseSpec::Op op, const Block<const float>& operand) {
    ops_.combine(op, sums, operand, sums, extent);
  };
  const auto add_residual = [&] {
    float* const spare = residual_.quantized() ? buffer + PaddedFloats(extent) : nullptr;
    apply(ElementwiseSpec::kAdd, residual_.Read(ResidualOf(args, block), extent, spare, channels));
  };
  if (residual_stage_ == kBeforeActivation) add_residual();
  if (activation_.kind != Activation::kNone) {
    // A buffer's padding holds sums too, so it passes as one long row.
    const bool gapless = buffers_sums_ || sums.row_stride == extent.width;
    ops_.activate(activation_, sums, sums,
                  gapless ? Extent{1, extent.rows * sums.row_stride} : extent);
  }
  if (!post_scale_.empty()) apply(ElementwiseSpec::kMul, {&post_scale_[block.channel]});
  if (!post_shift_.empty()) apply(ElementwiseSpec::kAdd, {&post_shift_[block.channel]});
  if (residual_stage_ == kLast) add_residual();
  output_.Write(sums, OutputOf(args, block), extent, channels);
}

}  // namespace octet::internal
