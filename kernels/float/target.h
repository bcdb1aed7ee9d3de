// The target that runs a float32 layer.
#ifndef OCTET_KERNELS_FLOAT_TARGET_H_
#define OCTET_KERNELS_FLOAT_TARGET_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/targets/targets.h"

namespace octet::internal {

// Null if there is none. 512-bit targets leave a layer with under `least_for_512` of its `channels`
// to 256 bits.
inline const Target* FloatTargetFor(const ConvSpec& spec, const KernelContext& context,
                                    int64_t channels, int64_t least_for_512) {
  if (spec.weights.dtype() != DType::kFloat32 || !HasData(spec.weights) ||
      spec.multiply_adds() == 0)
    return nullptr;
  const Target* const target = TargetOf(context.isa);
  const bool too_wide = target != nullptr && target->floats.lanes > 8 && channels < least_for_512;
  return too_wide ? TargetOf(Isa::kAvx2) : target;
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_FLOAT_TARGET_H_
