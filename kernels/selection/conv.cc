// The back ends for layers, in order of preference.
#include "kernels/float/conv.h"

#include "kernels/int8/conv.h"
#include "kernels/onednn/onednn.h"
#include "kernels/portable/int8_conv.h"
#include "kernels/selection/densify.h"
#include "kernels/selection/onednn_layer.h"
#include "kernels/selection/selection.h"
#include "kernels/selection/unfold.h"

namespace octet::internal {
namespace {

template <OneDnnCode kCode>
KernelOr OneDnn(const ConvSpec& spec, const KernelContext& context) {
  return MakeOneDnnLayer(spec, context, kCode);
}

constexpr ConvBackEnd kLastResort = OneDnn<OneDnnCode::kAnyFloat32>;

std::vector<ConvBackEnd> BackEndsFor(const ConvSpec& spec, const KernelContext& context) {
  std::vector<ConvBackEnd> order;
  if (context.prefer_onednn) {
    order.push_back(OneDnn<OneDnnCode::kFast>);
  } else if (spec.bfloat16) {
    order.push_back(OneDnn<OneDnnCode::kBFloat16>);
  } else if (context.isa == Isa::kAvx512Vnni) {  // Every CPU with AMX has it.
    order.push_back(OneDnn<OneDnnCode::kAmxInt8>);
  }
  if (spec.is_int8()) {
    order.push_back(MakeInt8Conv);
  } else {
    order.insert(order.end(), {MakeFloatDepthwise, MakeFloatGemm});
  }
  if (!context.prefer_onednn) order.push_back(OneDnn<OneDnnCode::kFast>);
  order.push_back(spec.is_int8() ? MakePortableInt8Conv : kLastResort);
  return order;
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
