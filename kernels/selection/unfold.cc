#include "kernels/selection/unfold.h"

#include <utility>
#include <vector>

#include "kernels/selection/chain.h"
#include "kernels/selection/selection.h"

namespace octet::internal {
namespace {

constexpr int64_t kMostChannels = 4;

bool Unfolds(const ConvSpec& spec) {
  if (!spec.transposed || spec.groups != 1 || spec.input.rank() != 4 || spec.residual.defined() ||
      !HasData(spec.weights) || spec.output_channels() > kMostChannels)
    return false;
  const Window& window = spec.window;
  const auto tiles = [&](int axis) {
    return window.kernel[axis] == window.strides[axis] && window.dilations[axis] == 1 &&
           window.pads_begin[axis] == 0 &&
           spec.output.shape[2 + axis] == spec.input.shape[2 + axis] * window.kernel[axis];
  };
  return tiles(0) && tiles(1) && Product(window.kernel) > 1;
}

// Such a one runs as a pass of its own, since the few channels would leave its vectors half empty.
bool EndsInCostlyActivation(const ConvSpec& spec) {
  return spec.output.dtype == DType::kFloat32 && spec.post_scale.empty() &&
         spec.post_shift.empty() && spec.activation.kind != Activation::kNone &&
         spec.activation.kind != Activation::kClip;
}

ConvSpec AsPointwise(ConvSpec spec) {
  const int64_t taps = Product(spec.window.kernel);
  const int64_t channels = spec.output_channels();
  const auto repeat = [&]<typename T>(std::vector<T>& values) {
    if (std::ssize(values) != channels) return;
    std::vector<T> repeated;
    for (const T value : values) repeated.insert(repeated.end(), taps, value);
    values = std::move(repeated);
  };
  for (std::vector<float>* values : {&spec.bias, &spec.post_scale, &spec.post_shift})
    repeat(*values);
  for (Quantization* levels : {&spec.weight_quantization, &spec.output.quantization}) {
    if (levels->per_tensor()) continue;
    repeat(levels->scale);
    repeat(levels->zero_point);
    repeat(levels->offset);
  }
  const Shape image = {spec.input.shape[2], spec.input.shape[3]};
  spec.output.shape = {spec.input.shape[0], channels * taps, image[0], image[1]};
  spec.output.strides = Format::ChannelsLast(spec.output.dtype, spec.output.shape).strides;
  spec.window = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, image, image};
  spec.weights = spec.weights.Reshaped({spec.input_channels(), channels * taps});
  spec.weights_input_major = true;
  spec.transposed = false;
  return spec;
}

// Both sides as [image, channel, row, tap row, column, tap column].
CopySpec CopyOfTaps(const ConvSpec& spec) {
  const Shape& input = spec.input.shape;
  const Shape& kernel = spec.window.kernel;
  const Shape& to = spec.output.strides;
  const Shape shape = {input[0], spec.output_channels(), input[2], kernel[0], input[3], kernel[1]};
  return {Format::Dense(spec.output.dtype, shape, {0, 2, 4, 1, 3, 5}),
          {spec.output.dtype,
           shape,
           {to[0], to[1], to[2] * kernel[0], to[2], to[3] * kernel[1], to[3]}}};
}

}  // namespace

KernelOr MakeUnfoldedConvTranspose(const ConvSpec& spec, const KernelContext& context,
                                   ConvBackEnd make) {
  if (!Unfolds(spec)) return nullptr;
  ConvSpec pointwise = AsPointwise(spec);
  const bool activates_apart = EndsInCostlyActivation(spec);
  if (activates_apart) pointwise.activation = {};
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> product, make(pointwise, context));
  if (product == nullptr) return nullptr;
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> copy, MakeKernel(CopyOfTaps(spec), context));
  auto chain = std::make_unique<KernelChain>(product->name() + "+unfold");
  const KernelChain::Place taps = chain->Stage(pointwise.output);
  chain->Append(std::move(product), KernelChain::InputsOf(spec), taps);
  if (activates_apart) {
    const Format flat = Format::RowMajor(DType::kFloat32, {Product(pointwise.output.shape)});
    OCTET_ASSIGN_OR_RETURN(
        std::unique_ptr<Kernel> activation,
        MakeKernel(ElementwiseSpec{.a = flat, .activation = spec.activation, .output = flat},
                   context));
    chain->Append(std::move(activation), {taps, {}}, taps);
  }
  chain->Append(std::move(copy), {taps}, KernelChain::Output());
  return chain;
}

}  // namespace octet::internal
