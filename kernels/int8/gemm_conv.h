// Linear layers and convolutions of any kind as matrix products.
#ifndef OCTET_KERNELS_INT8_GEMM_CONV_H_
#define OCTET_KERNELS_INT8_GEMM_CONV_H_

#include <memory>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// Null only for a transposed layer that SplitIntoPhases does not take.
std::unique_ptr<Kernel> MakeGemmConv(const ConvSpec& spec, const Target& target,
                                     const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_GEMM_CONV_H_
