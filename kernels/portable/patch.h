// The elements under a pooling window.
#ifndef OCTET_KERNELS_PORTABLE_PATCH_H_
#define OCTET_KERNELS_PORTABLE_PATCH_H_

#include <cstdint>
#include <vector>

#include "graph/ops/window.h"

namespace octet::internal {

// The window at one output position.
struct Patch {
  std::vector<int64_t> offsets;  // Of the taps inside the input, into a plane, ascending.
  double padded_taps = 1;        // Counting those in the declared padding too.
};

void PlacePatch(const Window& window, const Shape& position, Patch& patch);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_PATCH_H_
