#include "quant/algorithms/patches.h"

#include <random>

namespace octet::internal {

std::vector<int64_t> PickPositions(int64_t positions, int64_t count, uint64_t seed) {
  std::minstd_rand random(seed % std::minstd_rand::modulus);
  std::vector<int64_t> picked(std::min(count, positions));
  const auto size = static_cast<int64_t>(picked.size());
  for (int64_t i = 0; i < size; ++i) {
    const int64_t first = positions * i / size;
    picked[i] = first + static_cast<int64_t>(random() % (positions * (i + 1) / size - first));
  }
  return picked;
}

int64_t OffsetOfTap(const Window& window, const Shape& strides, int64_t pixel, int64_t tap,
                    bool transposed) {
  int64_t offset = 0;
  for (int axis = window.rank() - 1; axis >= 0; --axis) {
    const int64_t place = pixel % window.output[axis];
    const int64_t reach =
        tap % window.kernel[axis] * window.dilations[axis] - window.pads_begin[axis];
    const int64_t step = window.strides[axis];
    if (transposed && (place - reach) % step != 0) return -1;
    const int64_t at = transposed ? (place - reach) / step : place * step + reach;
    if (at < 0 || at >= window.input[axis]) return -1;
    offset += at * strides[axis + 2];
    pixel /= window.output[axis];
    tap /= window.kernel[axis];
  }
  return offset;
}

}  // namespace octet::internal
