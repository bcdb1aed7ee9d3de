// Products of two run-time values, for the instruction set of `ops`, which must outlive them.
#ifndef OCTET_KERNELS_PRODUCTS_PRODUCTS_H_
#define OCTET_KERNELS_PRODUCTS_PRODUCTS_H_

#include <memory>

#include "kernels/glue/row_ops.h"
#include "kernels/kernel.h"

namespace octet::internal {

// `threads` is the most that the kernel will be run with. It takes every spec.
std::unique_ptr<Kernel> MakeMatMul(const MatMulSpec& spec, const RowOps& ops, int threads);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PRODUCTS_PRODUCTS_H_
