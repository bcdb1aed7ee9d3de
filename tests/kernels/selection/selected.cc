#include "tests/kernels/selection/selected.h"

#include <cmath>

#include "kernels/conv_layout.h"
#include "kernels/parallel.h"
#include "kernels/selection/selection.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

class Borrowed final : public Kernel {
 public:
  explicit Borrowed(const Kernel& kernel) : kernel_(kernel) {}

  absl::Status Run(const KernelArgs& args) const override { return kernel_.Run(args); }
  std::string name() const override { return kernel_.name(); }
  size_t scratch_bytes() const override { return kernel_.scratch_bytes(); }

 private:
  const Kernel& kernel_;
};

}  // namespace

KernelOr MakeSelected(const ConvSpec& spec, const KernelContext& context) {
  const ThreadScope scope(context.threads);
  return MakeKernel(spec, context);
}

void UsePowersOfTwo(ConvSpec& spec) {
  for (Quantization* quantization : {&spec.input.quantization, &spec.weight_quantization}) {
    for (float& scale : quantization->scale) scale = std::exp2(std::round(std::log2(scale)));
  }
}

Layer InFloat32(const Layer& layer) {
  const ConvSpec& spec = layer.spec;
  Layer real = layer;
  real.input = Cast(layer.input, DType::kFloat32);
  for (float& value : real.input.values<float>())
    value = (value - spec.input.quantization.zero_point[0]) * spec.input.quantization.scale[0];
  real.spec.weights = Cast(spec.weights, DType::kFloat32);
  const WeightLayout layout(spec);
  for (int64_t channel = 0; channel < spec.output_channels(); ++channel) {
    const int32_t zero_point = spec.weight_quantization.ZeroPointAt(channel);
    const float scale = spec.weight_quantization.ScaleAt(channel);
    float* const first = real.spec.weights.data<float>() +
                         layout.Index(channel / layout.outputs, channel % layout.outputs, 0, 0);
    for (int64_t i = 0; i < layout.inputs * layout.taps; ++i) {
      float& weight = first[i / layout.taps * layout.input_stride + i % layout.taps];
      weight = (weight - zero_point) * scale;
    }
  }
  real.spec.input.dtype = DType::kFloat32;
  real.spec.input.quantization = real.spec.weight_quantization = {};
  return real;
}

Outcome SharedWeights::Run(const Layer& layer, bool weights_at_run_time) {
  weights_.push_back(layer.spec.weights);
  context_.weights = &cache_;
  const auto make = [&](ConvSpec spec, const KernelContext& context) -> KernelOr {
    if (weights_at_run_time) spec.weights = Placeholder(spec.weights.dtype(), spec.weights.shape());
    kernels_.push_back(Must(MakeSelected(spec, context)));
    return std::make_unique<Borrowed>(*kernels_.back());
  };
  return RunLayer(layer, make, context_);
}

}  // namespace octet::internal
