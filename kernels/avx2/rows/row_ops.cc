#include "kernels/avx2/rows/row_ops.h"

namespace octet::internal {

const RowOps& Avx2RowOps() {
  static const RowOps table = [] {
    RowOps ops = {.name = "avx2"};
    AddAvx2Moves(ops);
    AddAvx2Arithmetic(ops);
    AddAvx2Reductions(ops);
    AddAvx2Product(ops);
    return ops;
  }();
  return table;
}

}  // namespace octet::internal
