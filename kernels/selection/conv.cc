// The back ends for layers, in order of preference.
#include "kernels/float/conv.h"

#include "kernels/int8/conv.h"
#include "kernels/onednn/onednn.h"
#include "kernels/portable/float_conv.h"
#include "kernels/portable/int8_conv.h"
#include "kernels/selection/densify.h"
#include "kernels/selection/onednn_layer.h"
#include "kernels/selection/selection.h"
#include "kernels/selection/separate_epilogue.h"
#include "kernels/selection/unfold.h"

namespace octet::internal {
namespace {

template <OneDnnCode kCode>
KernelOr OneDnn(const ConvSpec& spec, const KernelContext& context) {
  return MakeOneDnnLayer(spec, context, kCode);
}

KernelOr MakePortableFloatLayer(const ConvSpec& spec, const KernelContext& context) {
  const auto make = [&](const ConvSpec& head) { return MakePortableFloatConv(head, context); };
  KernelOr with_epilogue = MakeWithSeparateEpilogue(spec, context, make);
  return with_epilogue.ok() && *with_epilogue == nullptr ? make(spec) : std::move(with_epilogue);
}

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
    order.insert(order.end(), {MakeFloatDepthwise, MakeFloatWinograd, MakeFloatGemm});
  }
  if (!context.prefer_onednn) order.push_back(OneDnn<OneDnnCode::kFast>);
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
  return spec.is_int8() ? MakePortableInt8Conv(spec, context)
                        : MakePortableFloatLayer(spec, context);
}

bool ChoosesBackEndByShape(const ConvSpec& spec, const KernelContext& context) {
  return context.prefer_onednn || spec.bfloat16 || __builtin_cpu_supports("amx-int8");
}

}  // namespace octet::internal
