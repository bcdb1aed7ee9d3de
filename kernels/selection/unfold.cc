#include "kernels/selection/unfold.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/selection/selection.h"

namespace octet::internal {
namespace {

constexpr int64_t kMostChannels = 4;

class UnfoldedKernel final : public Kernel {
 public:
  UnfoldedKernel(std::unique_ptr<Kernel> product, std::unique_ptr<Kernel> copy,
                 const Format& staged)
      : product_(std::move(product)),
        copy_(std::move(copy)),
        staged_bytes_(
            RoundUp(Product(staged.shape) * static_cast<int64_t>(SizeOf(staged.dtype)), 64)) {}

  absl::Status Run(const KernelArgs& args) const override {
    void* const staged = args.scratch;
    std::byte* const scratch = args.scratch + staged_bytes_;
    OCTET_RETURN_IF_ERROR(product_->Run({args.inputs, &staged, scratch}));
    return copy_->Run({&staged, args.outputs, scratch});
  }

  std::string name() const override { return product_->name() + "+unfold"; }
  size_t scratch_bytes() const override {
    return staged_bytes_ + std::max(product_->scratch_bytes(), copy_->scratch_bytes());
  }

 private:
  std::unique_ptr<Kernel> product_;
  std::unique_ptr<Kernel> copy_;
  size_t staged_bytes_;
};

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
  const ConvSpec pointwise = AsPointwise(spec);
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> product, make(pointwise, context));
  if (product == nullptr) return nullptr;
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> copy, MakeKernel(CopyOfTaps(spec), context));
  return std::make_unique<UnfoldedKernel>(std::move(product), std::move(copy), pointwise.output);
}

}  // namespace octet::internal
