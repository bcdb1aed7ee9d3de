// Lets a kernel that needs dense operands take strided ones.
#ifndef OCTET_KERNELS_SELECTION_DENSIFY_H_
#define OCTET_KERNELS_SELECTION_DENSIFY_H_

#include <functional>
#include <vector>

#include "kernels/format.h"
#include "kernels/kernel.h"

namespace octet::internal {

// `inputs` and `output` point into a spec; the kernel has `input_count` inputs in all. Each of them
// that is not dense in `order` is changed to be so, `make` is called, and the result copies those
// operands through scratch memory.
KernelOr MakeDensified(const std::vector<Format*>& inputs, size_t input_count, Format& output,
                       const Shape& order, const KernelContext& context,
                       const std::function<KernelOr()>& make);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SELECTION_DENSIFY_H_
