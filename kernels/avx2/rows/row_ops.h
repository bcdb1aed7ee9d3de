// The row primitives for AVX2.
#ifndef OCTET_KERNELS_AVX2_ROWS_ROW_OPS_H_
#define OCTET_KERNELS_AVX2_ROWS_ROW_OPS_H_

#include "kernels/glue/row_ops.h"

namespace octet::internal {

// Its primitives may be called only if the Isa is at least kAvx2.
const RowOps& Avx2RowOps();

// Each file of this package puts its own primitives into the table.
void AddAvx2Moves(RowOps& ops);
void AddAvx2Arithmetic(RowOps& ops);
void AddAvx2Reductions(RowOps& ops);
void AddAvx2Product(RowOps& ops);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_ROWS_ROW_OPS_H_
