// A wider form of the transposed layers that enlarge an image without overlap.
#ifndef OCTET_KERNELS_INT8_MERGED_COLUMNS_H_
#define OCTET_KERNELS_INT8_MERGED_COLUMNS_H_

#include <optional>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// If a transposed layer's kernel is as wide as its stride, the pixels that one input pixel gives in
// a line lie side by side, and can be the channels of a single pixel. That fills the vectors of a
// layer with few outputs. Returns the layer in this form, which reads and writes the same memory.
std::optional<ConvSpec> MergeOutputColumns(const ConvSpec& spec, WeightCache& cache);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_MERGED_COLUMNS_H_
