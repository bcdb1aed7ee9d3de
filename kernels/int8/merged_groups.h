// A wider form of the layers whose groups are too narrow for a vector.
#ifndef OCTET_KERNELS_INT8_MERGED_GROUPS_H_
#define OCTET_KERNELS_INT8_MERGED_GROUPS_H_

#include <optional>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Joins neighbouring groups while their outputs fit in `lanes`. The weights between different
// groups are zero. The multiplications stay as many, but gathering and the epilogue shrink.
std::optional<ConvSpec> MergeGroups(const ConvSpec& spec, int lanes, WeightCache& cache);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_MERGED_GROUPS_H_
