// The back ends for layers, in order of preference.
#include "kernels/float/conv.h"

#include "kernels/int8/conv.h"
#include "kernels/onednn/onednn.h"
#include "kernels/portable/int8_conv.h"
#include "kernels/selection/densify.h"
#include "kernels/selection/selection.h"
#include "kernels/selection/unfold.h"

namespace octet::internal {
namespace {

KernelOr MakeDensifiedOneDnnConv(const ConvSpec& spec, const KernelContext& context) {
  ConvSpec dense = spec;
  return MakeDensified({&dense.input, &dense.residual}, HasData(spec.weights) ? 2 : 4, dense.output,
                       ChannelsLastOrder(spec.output.rank()), context,
                       [&] { return MakeOneDnnConv(dense, context); });
}

std::vector<ConvBackEnd> BackEndsFor(const ConvSpec& spec, const KernelContext& context) {
  if (!spec.is_int8()) {
    if (HasWideVectors()) return {MakeDensifiedOneDnnConv};
    return {MakeFloatDepthwise, MakeFloatGemm, MakeDensifiedOneDnnConv};
  }
  if (context.prefer_onednn) return {MakeDensifiedOneDnnConv, MakePortableInt8Conv};
  return {MakeInt8Conv, MakeDensifiedOneDnnConv, MakePortableInt8Conv};
}

}  // namespace

KernelOr MakeKernel(const ConvSpec& spec, const KernelContext& context) {
  if (KernelOr kernel = MakeUnfoldedConvTranspose(spec, context, MakeKernel);
      !kernel.ok() || *kernel != nullptr)
    return kernel;
  for (ConvBackEnd make : BackEndsFor(spec, context)) {
    KernelOr kernel = make(spec, context);
    if (!kernel.ok() || *kernel != nullptr) return kernel;
  }
  return Unsupported("oneDNN does not take a convolution with this geometry");
}

bool ChoosesBackEndByShape(const ConvSpec& spec, const KernelContext& context) {
  return context.prefer_onednn || spec.bfloat16 || __builtin_cpu_supports("amx-int8");
}

}  // namespace octet::internal
