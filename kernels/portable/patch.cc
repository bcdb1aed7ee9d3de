#include "kernels/portable/patch.h"

#include <algorithm>

namespace octet::internal {

void PlacePatch(const Window& window, const Shape& position, Patch& patch) {
  patch.offsets.assign(1, 0);
  patch.padded_taps = 1;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t step = window.dilations[axis];
    const int64_t start = position[axis] * window.strides[axis] - window.pads_begin[axis];
    const auto taps_before = [&](int64_t limit) {
      return std::min(CeilDiv(std::max<int64_t>(limit - start, 0), step), window.kernel[axis]);
    };
    const int64_t first = taps_before(0);
    const int64_t count = taps_before(window.input[axis]) - first;
    patch.padded_taps *=
        static_cast<double>(taps_before(window.input[axis] + window.pads_end[axis]));
    // Each offset so far becomes `count` of them; going backwards lets that happen in place.
    const auto outer = static_cast<int64_t>(patch.offsets.size());
    patch.offsets.resize(outer * count);
    for (int64_t i = outer * count; i-- > 0;) {
      patch.offsets[i] =
          patch.offsets[i / count] * window.input[axis] + start + (first + i % count) * step;
    }
  }
}

}  // namespace octet::internal
