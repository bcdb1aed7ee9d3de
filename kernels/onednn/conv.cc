#include <algorithm>
#include <cfloat>

#include "absl/strings/match.h"
#include "kernels/conv_layout.h"
#include "kernels/onednn/limits.h"
#include "kernels/onednn/onednn.h"
#include "kernels/onednn/primitive.h"

namespace octet::internal {
namespace {

using Layout = dnnl::memory::desc;
using Type = dnnl::memory::data_type;
using Algorithm = dnnl::algorithm;

enum Input : size_t { kInput, kResidual, kWeights, kBias };

Layout PixelLayout(const Format& format) {
  return DescriptorOf(format, ChannelsLastOrder(format.rank()));
}

Layout VectorLayout(const Tensor& vector) {
  return {vector.shape(), DataTypeOf(vector.dtype()), Shape{1}};
}

Layout SourceWeightLayout(const ConvSpec& spec) {
  const WeightLayout weights(spec);
  Format format{spec.weights.dtype(),
                {weights.outputs, weights.inputs},
                {weights.output_stride, weights.input_stride}};
  if (spec.groups > 1) {
    format.shape.insert(format.shape.begin(), spec.groups);
    format.strides.insert(format.strides.begin(), weights.Index(1, 0, 0, 0));
  }
  const Shape tap_strides = DenseStrides(spec.window.kernel);
  format.shape.insert(format.shape.end(), spec.window.kernel.begin(), spec.window.kernel.end());
  format.strides.insert(format.strides.end(), tap_strides.begin(), tap_strides.end());
  return DescriptorOf(format, RowMajorOrder(format.rank()));
}

// ConvSpec's epilogue as oneDNN's post-ops.
class Epilogue {
 public:
  explicit Epilogue(const ConvSpec& spec) : spec_(spec) {
    if (!spec.residual_last) AppendResidual();
    AppendActivation();
    AppendAffine(spec.post_scale, spec.post_shift);
    if (spec.residual_last) AppendResidual();
    if (spec.output.quantized()) AppendQuantization();
  }

  const dnnl::post_ops& ops() const { return ops_; }

  void Bind(PrimitiveKernel& kernel) const {
    if (spec_.residual.defined())
      kernel.BindInput(residual_argument_, kResidual, PixelLayout(spec_.residual));
    for (const auto& [argument, values] : constants_)
      kernel.BindConstant(argument, values, ChannelLayout());
  }

 private:
  int NextArgument() const { return DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops_.len()) | DNNL_ARG_SRC_1; }

  Layout ChannelLayout() const {
    Shape shape(spec_.output.rank(), 1);
    shape[1] = spec_.output_channels();
    return PixelLayout(Format::ChannelsLast(DType::kFloat32, shape));
  }

  void AppendLinear(float scale, float shift) {
    if (scale != 1 || shift != 0) ops_.append_eltwise(Algorithm::eltwise_linear, scale, shift);
  }

  void AppendAffine(const std::vector<float>& scale, const std::vector<float>& shift) {
    const auto is_uniform = [](const std::vector<float>& values) {
      return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
    };
    const auto append_per_channel = [this](Algorithm algorithm, const std::vector<float>& values) {
      constants_.emplace_back(NextArgument(), MakeVector(values));
      ops_.append_binary(algorithm, ChannelLayout());
    };
    if (!is_uniform(scale)) append_per_channel(Algorithm::binary_mul, scale);
    AppendLinear(is_uniform(scale) && !scale.empty() ? scale[0] : 1,
                 is_uniform(shift) && !shift.empty() ? shift[0] : 0);
    if (!is_uniform(shift)) append_per_channel(Algorithm::binary_add, shift);
  }

  // A binary post-op has no scale, so a quantized residual is added in its own steps.
  void AppendResidual() {
    if (!spec_.residual.defined()) return;
    const float scale = ScaleOrOne(spec_.residual.quantization, 0);
    AppendLinear(1 / scale, static_cast<float>(-ZeroPointOrZero(spec_.residual.quantization, 0)));
    residual_argument_ = NextArgument();
    ops_.append_binary(Algorithm::binary_add, PixelLayout(spec_.residual));
    AppendLinear(scale, 0);
  }

  void AppendActivation() {
    const auto [kind, alpha, beta] = spec_.activation;
    switch (kind) {
      case Activation::kNone:
        return;
      case Activation::kClip:
        if (alpha == 0 && beta > FLT_MAX) return ops_.append_eltwise(Algorithm::eltwise_relu, 0, 0);
        return ops_.append_eltwise(Algorithm::eltwise_clip, std::min(alpha, beta), beta);
      case Activation::kLeakyRelu:
        return ops_.append_eltwise(Algorithm::eltwise_relu, alpha, 0);
      case Activation::kSigmoid:
        return ops_.append_eltwise(Algorithm::eltwise_logistic, 0, 0);
      case Activation::kTanh:
        return ops_.append_eltwise(Algorithm::eltwise_tanh, 0, 0);
      case Activation::kSwish:
        return ops_.append_eltwise(Algorithm::eltwise_swish, alpha, 0);
      case Activation::kHardSigmoid:
        return ops_.append_eltwise(Algorithm::eltwise_hardsigmoid, alpha, beta);
      case Activation::kHardSwish:
        return ops_.append_eltwise(Algorithm::eltwise_hardswish, 1.0F / 6, 0.5F);
      case Activation::kGelu:
        return ops_.append_eltwise(Algorithm::eltwise_gelu_erf, 0, 0);
      case Activation::kGeluTanh:
        return ops_.append_eltwise(Algorithm::eltwise_gelu_tanh, 0, 0);
    }
  }

  void AppendQuantization() {
    const Quantization& quantization = spec_.output.quantization;
    std::vector<float> scale;
    std::vector<float> shift;
    for (int64_t channel = 0; channel < spec_.output_channels(); ++channel) {
      scale.push_back(1 / quantization.ScaleAt(channel));
      shift.push_back(quantization.OffsetAt(channel) +
                      static_cast<float>(quantization.ZeroPointAt(channel)));
    }
    AppendAffine(scale, shift);
  }

  const ConvSpec& spec_;
  dnnl::post_ops ops_;
  int residual_argument_ = 0;
  std::vector<std::pair<int, Tensor>> constants_;
};

Layout BiasLayout(const ConvSpec& spec) {
  return spec.bias.empty() && !spec.runtime_bias
             ? Layout()
             : Layout({spec.output_channels()}, Type::f32, Shape{1});
}

// Empty if oneDNN has no implementation that multiplies in `type`.
dnnl::primitive_desc Describe(const ConvSpec& spec, const Epilogue& epilogue, DType type) {
  dnnl::primitive_attr attributes = AttributesWithUserScratch();
  attributes.set_post_ops(epilogue.ops());
  if (spec.is_int8()) {
    attributes.set_scales_mask(DNNL_ARG_WEIGHTS, spec.groups > 1 ? 3 : 1);
    if (spec.input.quantization.zero_point[0] != 0)
      attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
  }
  const Layout input =
      PixelLayout(Format::ChannelsLast(spec.is_int8() ? DType::kUint8 : type, spec.input.shape));
  const Layout weights(SourceWeightLayout(spec).get_dims(), DataTypeOf(type),
                       dnnl::memory::format_tag::any);
  const Window& window = spec.window;
  Shape gaps = window.dilations;
  Shape pads_end = window.pads_end;
  for (int i = 0; i < window.rank(); ++i) {
    --gaps[i];
    if (spec.transposed)
      pads_end[i] = (window.input[i] - 1) * window.strides[i] +
                    (window.kernel[i] - 1) * window.dilations[i] + 1 - window.pads_begin[i] -
                    window.output[i];
  }
  const auto describe = [&]<typename Primitive>(Algorithm algorithm) -> dnnl::primitive_desc {
    return typename Primitive::primitive_desc(
        CpuEngine(), dnnl::prop_kind::forward_inference, algorithm, input, weights,
        BiasLayout(spec), PixelLayout(spec.output), window.strides, gaps, window.pads_begin,
        pads_end, attributes, /*allow_empty=*/true);
  };
  return spec.transposed
             ? describe.operator()<dnnl::deconvolution_forward>(Algorithm::deconvolution_direct)
             : describe.operator()<dnnl::convolution_forward>(Algorithm::convolution_direct);
}

void BindQuantization(const ConvSpec& spec, PrimitiveKernel& kernel) {
  Tensor scales(DType::kFloat32, {spec.output_channels()});
  for (int64_t channel = 0; channel < scales.size(); ++channel) {
    scales.data<float>()[channel] =
        spec.input.quantization.ScaleAt(channel) * spec.weight_quantization.ScaleAt(channel);
  }
  kernel.BindConstant(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, scales, VectorLayout(scales));
  const Tensor zero_point = MakeVector<int32_t>({spec.input.quantization.zero_point[0]});
  if (spec.input.quantization.zero_point[0] != 0)
    kernel.BindConstant(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, zero_point,
                        VectorLayout(zero_point));
}

// Empty if oneDNN has no such code that gives the right values.
dnnl::primitive_desc Choose(const ConvSpec& spec, const Epilogue& epilogue, OneDnnCode code) {
  const bool bfloat16 = spec.bfloat16 && HasNativeBFloat16();
  const bool fuses = epilogue.ops().len() > 0 || spec.output.quantized();
  const auto fast = [&](DType type) {
    const dnnl::primitive_desc descriptor = Describe(spec, epilogue, type);
    const bool suits = descriptor && !IsReference(descriptor) &&
                       !(fuses && CopiesWindows(descriptor.impl_info_str()));
    return suits ? descriptor : dnnl::primitive_desc();
  };
  dnnl::primitive_desc descriptor = fast(bfloat16 ? DType::kBFloat16 : spec.weights.dtype());
  if (!descriptor)
    return bfloat16 && code == OneDnnCode::kFast && !fuses ? fast(DType::kFloat32) : descriptor;
  const std::string_view name = descriptor.impl_info_str();
  if (code == OneDnnCode::kAmxInt8 && !absl::StrContains(name, "amx")) return {};
  if (spec.is_int8() && !HasExactSums(spec, name)) return {};
  return descriptor;
}

KernelOr MakeConv(const ConvSpec& spec, const KernelContext& context, OneDnnCode code) {
  const Epilogue epilogue(spec);
  const dnnl::primitive_desc descriptor = Choose(spec, epilogue, code);
  if (!descriptor) return nullptr;

  auto kernel = std::make_unique<PrimitiveKernel>(descriptor);
  kernel->BindInput(DNNL_ARG_SRC, kInput, PixelLayout(spec.input));
  kernel->BindOutput(DNNL_ARG_DST, 0, PixelLayout(spec.output));
  if (HasData(spec.weights)) {
    kernel->BindWeights(DNNL_ARG_WEIGHTS, spec.weights, SourceWeightLayout(spec), *context.weights);
  } else {
    kernel->BindInput(DNNL_ARG_WEIGHTS, kWeights, SourceWeightLayout(spec));
  }
  if (spec.runtime_bias) kernel->BindInput(DNNL_ARG_BIAS, kBias, BiasLayout(spec));
  if (!spec.bias.empty())
    kernel->BindConstant(DNNL_ARG_BIAS, MakeVector(spec.bias), BiasLayout(spec));
  if (spec.is_int8()) BindQuantization(spec, *kernel);
  epilogue.Bind(*kernel);
  return kernel;
}

}  // namespace

KernelOr MakeOneDnnConv(const ConvSpec& spec, const KernelContext& context, OneDnnCode code) {
  if (!OneDnnTakesOperands(spec, code) || !OneDnnTakesPadding(spec) || !TakesEpilogue(spec))
    return nullptr;
  return CatchingErrors([&] { return MakeConv(spec, context, code); });
}

}  // namespace octet::internal
