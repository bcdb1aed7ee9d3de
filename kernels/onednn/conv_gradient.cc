#include "kernels/onednn/conv_gradient.h"

#include "kernels/onednn/primitive.h"

namespace octet::internal {

KernelOr MakeOneDnnConvWeightGradient(const ConvWeightGradientSpec& spec) {
  return CatchingErrors([&]() -> KernelOr {
    const Window& window = spec.window;
    const Shape order = ChannelsLastOrder(spec.input.rank());
    const dnnl::memory::desc input = DescriptorOf(spec.input, order);
    const dnnl::memory::desc output = DescriptorOf(spec.output_gradient, order);
    Shape shape = {spec.output_gradient.shape[1] / spec.groups, spec.input.shape[1] / spec.groups};
    if (spec.groups > 1) shape.insert(shape.begin(), spec.groups);
    shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
    const dnnl::memory::desc any(shape, dnnl::memory::data_type::f32,
                                 dnnl::memory::format_tag::any);
    Shape gaps = window.dilations;
    for (int64_t& gap : gaps) --gap;

    constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;
    const dnnl::convolution_forward::primitive_desc forward(
        CpuEngine(), dnnl::prop_kind::forward_training, kDirect, input, any, output, window.strides,
        gaps, window.pads_begin, window.pads_end, AttributesWithUserScratch(),
        /*allow_empty=*/true);
    if (!forward) return nullptr;
    const dnnl::convolution_backward_weights::primitive_desc descriptor(
        CpuEngine(), kDirect, input, any, output, window.strides, gaps, window.pads_begin,
        window.pads_end, forward, AttributesWithUserScratch(), /*allow_empty=*/true);
    if (!descriptor) return nullptr;
    auto kernel = std::make_unique<PrimitiveKernel>(descriptor);
    kernel->BindInput(DNNL_ARG_SRC, 0, input);
    kernel->BindInput(DNNL_ARG_DIFF_DST, 1, output);
    kernel->BindOutput(DNNL_ARG_DIFF_WEIGHTS, 0,
                       {shape, dnnl::memory::data_type::f32, DenseStrides(shape)});
    return kernel;
  });
}

}  // namespace octet::internal
