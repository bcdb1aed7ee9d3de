// Choosing and finding the input patches that a layer multiplies.
#ifndef OCTET_QUANT_ALGORITHMS_PATCHES_H_
#define OCTET_QUANT_ALGORITHMS_PATCHES_H_

#include <vector>

#include "graph/ops/window.h"

namespace octet::internal {

// One position from each of `count` equal stretches.
std::vector<int64_t> PickPositions(int64_t positions, int64_t count, uint64_t seed);

// Where one tap of one output pixel reads, in an image of these strides; negative in the padding,
// and between the pixels that a transposed convolution spreads out.
int64_t OffsetOfTap(const Window& window, const Shape& strides, int64_t pixel, int64_t tap,
                    bool transposed = false);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_PATCHES_H_
