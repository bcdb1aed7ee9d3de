// Recurrent layers, as linear layers with vectorized gates between them.
#ifndef OCTET_KERNELS_GLUE_RECURRENT_H_
#define OCTET_KERNELS_GLUE_RECURRENT_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "kernels/conv_spec.h"
#include "kernels/glue/row_ops.h"
#include "kernels/kernel.h"
#include "kernels/recurrent_spec.h"

namespace octet::internal {

// `make_linear` gets linear layers with [O, I] weights, float32 input and output, and nothing
// fused. The rows of their outputs are padded to kPanelWidth.
KernelOr MakeRecurrent(const RecurrentSpec& spec, const RowOps& ops,
                       absl::FunctionRef<KernelOr(const ConvSpec&)> make_linear);

// Such a layer with float32 weights. A call costs next to nothing beyond its arithmetic, which
// matters for the one row of a time step.
std::unique_ptr<Kernel> MakePanelProduct(const ConvSpec& spec, const RowOps& ops,
                                         WeightCache& cache);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_RECURRENT_H_
