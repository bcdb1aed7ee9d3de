#include "kernels/portable/float_conv.h"

#include <algorithm>
#include <vector>

#include "kernels/conv_layout.h"
#include "kernels/parallel.h"
#include "kernels/portable/source_pixel.h"

namespace octet::internal {
namespace {

class PortableFloatConv final : public Kernel {
 public:
  PortableFloatConv(const ConvSpec& spec, const KernelContext& context)
      : spec_(spec),
        axes_(WindowAxes(spec)),
        layout_(spec),
        input_stride_(spec.input.PixelStride()),
        output_stride_(spec.output.PixelStride()) {
    if (!HasData(spec.weights)) return;
    weights_ = context.weights->Get<std::vector<float>>(
        spec.weights, "portable float" + DescribeWeights(spec), [this] {
          std::vector<float> arranged(spec_.weights.size());
          Arrange(spec_.weights.data<float>(), arranged.data());
          return arranged;
        });
  }

  std::string name() const override { return "portable:float_conv"; }
  size_t scratch_bytes() const override {
    return weights_ ? 0 : spec_.weights.size() * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    auto* const arranged = reinterpret_cast<float*>(args.scratch);
    if (!weights_) Arrange(static_cast<const float*>(args.inputs[2]), arranged);
    const float* const weights = weights_ ? weights_->data() : arranged;
    const int64_t pixels = spec_.output.shape[0] * Product(spec_.output.shape, 2);
    ParallelFor(pixels, 0.3 * spec_.weights.size(),
                [&](int64_t begin, int64_t end, int /*thread*/) {
                  for (int64_t pixel = begin; pixel < end; ++pixel) RunPixel(args, weights, pixel);
                });
    return absl::OkStatus();
  }

 private:
  // To [tap][input channel][output channel of its group].
  void Arrange(const float* weights, float* to) const {
    for (int64_t tap = 0; tap < layout_.taps; ++tap) {
      for (int64_t input = 0; input < spec_.input_channels(); ++input) {
        const int64_t first = layout_.Index(input / layout_.inputs, 0, input % layout_.inputs, tap);
        for (int64_t i = 0; i < layout_.outputs; ++i)
          *to++ = weights[first + i * layout_.output_stride];
      }
    }
  }

  void RunPixel(const KernelArgs& args, const float* weights, int64_t pixel) const {
    float* const sums = static_cast<float*>(args.outputs[0]) + pixel * output_stride_;
    for (int64_t channel = 0; channel < spec_.output_channels(); ++channel) {
      sums[channel] = spec_.bias.empty() ? 0 : spec_.bias[channel];
      if (spec_.runtime_bias) sums[channel] += static_cast<const float*>(args.inputs[3])[channel];
    }
    ForEachSourcePixel(axes_, spec_.transposed, pixel, [&](int64_t tap, int64_t source) {
      const float* value = static_cast<const float*>(args.inputs[0]) + source * input_stride_;
      const float* row = weights + tap * spec_.input_channels() * layout_.outputs;
      for (int64_t group = 0; group < spec_.groups; ++group) {
        float* const to = sums + group * layout_.outputs;
        for (int64_t input = 0; input < layout_.inputs; ++input, ++value, row += layout_.outputs) {
#pragma omp simd
          for (int64_t i = 0; i < layout_.outputs; ++i) to[i] += *value * row[i];
        }
      }
    });
  }

  ConvSpec spec_;
  std::array<WindowAxis, 3> axes_;
  WeightLayout layout_;
  int64_t input_stride_;
  int64_t output_stride_;
  std::shared_ptr<const std::vector<float>> weights_;  // Null if they come at run time.
};

}  // namespace

KernelOr MakePortableFloatConv(const ConvSpec& spec, const KernelContext& context) {
  return std::make_unique<PortableFloatConv>(spec, context);
}

}  // namespace octet::internal
