// The elementwise operations that are linear in their inputs, in one pass to uint8: sums and
// differences of levels, and products of levels or floats with a gate that all pixels share.
#ifndef OCTET_KERNELS_GLUE_LEVEL_MIX_H_
#define OCTET_KERNELS_GLUE_LEVEL_MIX_H_

#include <memory>

#include "kernels/glue/row_ops.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Null for any other spec.
std::unique_ptr<Kernel> MakeLevelMix(const ElementwiseSpec& spec, const RowOps& ops);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_LEVEL_MIX_H_
