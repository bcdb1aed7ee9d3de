#include "kernels/onednn/primitive.h"
#include "toolkit/train/operators/conv_gradient.h"

namespace octet::internal {
namespace {

using Layout = dnnl::memory::desc;

Layout ImageLayout(const Shape& shape) {
  return DescriptorOf(Format::ChannelsLast(DType::kFloat32, shape),
                      ChannelsLastOrder(static_cast<int>(shape.size())));
}

KernelOr MakeConvGradient(const ConvGradientSpec& spec) {
  const Layout input = ImageLayout(spec.input);
  const Layout output = ImageLayout(spec.output);
  Shape shape = spec.weights;
  shape[0] /= spec.groups;
  if (spec.groups > 1) shape.insert(shape.begin(), spec.groups);
  const Layout weights(shape, dnnl::memory::data_type::f32, DenseStrides(shape));
  const Layout any(shape, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any);
  const Window& window = spec.window;
  Shape gaps = window.dilations;
  for (int64_t& gap : gaps) --gap;

  constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;
  const dnnl::convolution_forward::primitive_desc forward(
      CpuEngine(), dnnl::prop_kind::forward_training, kDirect, input, any, output, window.strides,
      gaps, window.pads_begin, window.pads_end, AttributesWithUserScratch(), /*allow_empty=*/true);
  if (!forward) return nullptr;
  const auto describe = [&]<typename Primitive>() -> dnnl::primitive_desc {
    return typename Primitive::primitive_desc(
        CpuEngine(), kDirect, input, any, output, window.strides, gaps, window.pads_begin,
        window.pads_end, forward, AttributesWithUserScratch(), /*allow_empty=*/true);
  };
  const dnnl::primitive_desc descriptor =
      spec.of_weights ? describe.operator()<dnnl::convolution_backward_weights>()
                      : describe.operator()<dnnl::convolution_backward_data>();
  if (!descriptor || IsReference(descriptor)) return nullptr;
  auto kernel = std::make_unique<PrimitiveKernel>(descriptor);
  kernel->BindInput(DNNL_ARG_DIFF_DST, spec.of_weights ? 1 : 0, output);
  if (spec.of_weights) {
    kernel->BindInput(DNNL_ARG_SRC, 0, input);
    kernel->BindOutput(DNNL_ARG_DIFF_WEIGHTS, 0, weights);
  } else {
    kernel->BindInput(DNNL_ARG_WEIGHTS, 1, weights);
    kernel->BindOutput(DNNL_ARG_DIFF_SRC, 0, input);
  }
  return kernel;
}

}  // namespace

KernelOr MakeOneDnnConvGradient(const ConvGradientSpec& spec) {
  return CatchingErrors([&] { return MakeConvGradient(spec); });
}

}  // namespace octet::internal
