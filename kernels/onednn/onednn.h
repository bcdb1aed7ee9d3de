// Kernels on oneDNN. Each is null where oneDNN does not take the spec.
#ifndef OCTET_KERNELS_ONEDNN_ONEDNN_H_
#define OCTET_KERNELS_ONEDNN_ONEDNN_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/specs.h"

namespace octet::internal {

// The kind of oneDNN's code that is wanted for a layer.
enum class OneDnnCode {
  kAmxInt8,
  kBFloat16,
  kFast,  // Any but reference code.
};

// Whether the layer's types and zero points suit, and the CPU has such code.
bool OneDnnTakesOperands(const ConvSpec& spec, OneDnnCode code);

// Whether oneDNN can be trusted with the layer's borders. It always can if the windows span the
// input exactly.
bool OneDnnTakesPadding(const ConvSpec& spec);

// Every operand must be dense. Null unless both of the above hold, the sums are exact on this CPU,
// and oneDNN computes what follows the bias rightly and fast.
KernelOr MakeOneDnnConv(const ConvSpec& spec, const KernelContext& context, OneDnnCode code);

// Taken if oneDNN has more than reference code for the operands' layouts.
KernelOr MakeOneDnnMatMul(const MatMulSpec& spec);

// Whether this CPU multiplies bfloat16 itself. Elsewhere such layers run in float32.
bool HasNativeBFloat16();

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_ONEDNN_H_
