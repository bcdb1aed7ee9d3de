// Float32 layers with constant weights, for AVX2.
#ifndef OCTET_KERNELS_AVX2_FLOAT_CONV_H_
#define OCTET_KERNELS_AVX2_FLOAT_CONV_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

inline bool SuitsAvx2Float(const ConvSpec& spec, const KernelContext& context) {
  return context.isa >= Isa::kAvx2 && spec.weights.dtype() == DType::kFloat32 &&
         HasData(spec.weights) && spec.multiply_adds() > 0;
}

// Each of these is null for a layer that it does not take.

// Depthwise layers of up to two spatial axes, with at least 8 channels.
KernelOr MakeAvx2FloatDepthwise(const ConvSpec& spec, const KernelContext& context);

// Linear layers and convolutions, transposed ones too, unless their groups have under 4 outputs.
KernelOr MakeAvx2FloatGemm(const ConvSpec& spec, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_FLOAT_CONV_H_
