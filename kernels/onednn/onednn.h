// Kernels on oneDNN. Each is null where oneDNN does not take the spec.
#ifndef OCTET_KERNELS_ONEDNN_ONEDNN_H_
#define OCTET_KERNELS_ONEDNN_ONEDNN_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/specs.h"

namespace octet::internal {

// Every operand must be dense. An int8 layer is taken only if its sums are exact on this CPU and
// oneDNN has more than reference code for it.
KernelOr MakeOneDnnConv(const ConvSpec& spec, const KernelContext& context);

// Taken if oneDNN has more than reference code for the operands' layouts.
KernelOr MakeOneDnnMatMul(const MatMulSpec& spec);

// Whether oneDNN uses AVX-512 here.
bool HasWideVectors();

// Whether this CPU multiplies bfloat16 itself. Elsewhere such layers run in float32.
bool HasNativeBFloat16();

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_ONEDNN_H_
