// Float32 layers with constant weights, with the same bits on every target.
#ifndef OCTET_KERNELS_FLOAT_CONV_H_
#define OCTET_KERNELS_FLOAT_CONV_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Each of these is null for a layer that it does not take, and on a CPU without AVX2.

// Depthwise layers of up to two spatial axes, transposed ones too, with at least 8 channels.
KernelOr MakeFloatDepthwise(const ConvSpec& spec, const KernelContext& context);

// 1-D layers without groups, transposed ones too, that are large enough to gain by Winograd's
// method. Null also if the context forbids that.
KernelOr MakeFloatWinograd(const ConvSpec& spec, const KernelContext& context);

// Linear layers and convolutions, transposed ones too, unless their groups have under 4 outputs.
KernelOr MakeFloatGemm(const ConvSpec& spec, const KernelContext& context);

// The same for a linear layer whose weights have no data in the spec, and are these panels instead:
// [panel][input][output in the panel]. Null also unless they have the target's width.
KernelOr MakeFloatGemmOnPanels(const ConvSpec& spec, const Tensor& panels,
                               const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_FLOAT_CONV_H_
