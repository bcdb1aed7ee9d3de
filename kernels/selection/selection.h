// Chooses the back end for each fused kernel. The choice follows from the spec and the context,
// never from timing. Every valid spec gets a kernel on every x86-64 CPU: the result is not null.
#ifndef OCTET_KERNELS_SELECTION_SELECTION_H_
#define OCTET_KERNELS_SELECTION_SELECTION_H_

#include "kernels/conv_spec.h"
#include "kernels/glue/row_ops.h"
#include "kernels/kernel.h"
#include "kernels/recurrent_spec.h"
#include "kernels/specs.h"

namespace octet::internal {

KernelOr MakeKernel(const ConvSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const MatMulSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const RecurrentSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const CopySpec& spec, const KernelContext& context);
KernelOr MakeKernel(const ElementwiseSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const PoolSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const ResizeSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const NormSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const SoftmaxSpec& spec, const KernelContext& context);
KernelOr MakeKernel(const AttentionSpec& spec, const KernelContext& context);

// Whether the same layer may get oneDNN for one shape and an own kernel for another.
bool ChoosesBackEndByShape(const ConvSpec& spec, const KernelContext& context);

const RowOps& RowOpsFor(const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SELECTION_SELECTION_H_
