#include "kernels/selection/onednn_layer.h"

#include "kernels/selection/densify.h"
#include "kernels/selection/padding.h"
#include "kernels/selection/separate_epilogue.h"

namespace octet::internal {

KernelOr MakeOneDnnLayer(const ConvSpec& spec, const KernelContext& context, OneDnnCode code) {
  if (!OneDnnTakesOperands(spec, code)) return nullptr;
  const auto densified = [&](ConvSpec dense) {
    return MakeDensified({&dense.input, &dense.residual}, KernelChain::InputsOf(dense).size(),
                         dense.output, ChannelsLastOrder(dense.output.rank()), context,
                         [&] { return MakeOneDnnConv(dense, context, code); });
  };
  const auto padded = [&](const ConvSpec& layer) {
    return OneDnnTakesPadding(layer) ? densified(layer) : MakeWithPaddedInput(layer, densified);
  };
  if (KernelOr fused = padded(spec); !fused.ok() || *fused != nullptr) return fused;
  return MakeWithSeparateEpilogue(spec, context, padded);
}

}  // namespace octet::internal
