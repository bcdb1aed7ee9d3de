#include "kernels/int8/patches.h"

#include <algorithm>

namespace octet::internal {

Patches::Patches(const Int8Loops& loops, const std::array<WindowAxis, 3>& axes, int64_t channels,
                 int64_t pixel_stride, uint8_t padding)
    : loops_(loops), axes_(axes), columns_{axes[2], channels, pixel_stride, padding} {
  const WindowAxis& x = axes[2];
  columns_.inner_begin = CeilDiv(std::max<int64_t>(x.pad, 0), x.stride);
  columns_.inner_end =
      CeilDiv(std::max<int64_t>(x.input - x.SourceOf(0, x.kernel - 1), 0), x.stride);
}

bool Patches::AreInputPixels() const {
  return std::ranges::all_of(axes_, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.pad == 0 && axis.input == axis.output &&
           (axis.stride == 1 || axis.input == 1);
  });
}

void Patches::Gather(const uint8_t* input, int64_t first, int64_t count, uint8_t* rows,
                     int64_t row_stride) const {
  const auto& [z, y, x] = axes_;
  int64_t begin = first % x.output;
  for (int64_t line = first / x.output; count > 0; ++line, begin = 0) {
    const int64_t end = std::min(x.output, begin + count);
    const int64_t plane = line / y.output;
    const int64_t image = plane / z.output;
    uint8_t* to = rows;
    for (int64_t tap_z = 0; tap_z < z.kernel; ++tap_z) {
      const int64_t source_z = z.SourceOf(plane - image * z.output, tap_z);
      for (int64_t tap_y = 0; tap_y < y.kernel; ++tap_y, to += x.kernel * columns_.channels) {
        const int64_t source_y = y.SourceOf(line - plane * y.output, tap_y);
        const int64_t pixel = ((image * z.input + source_z) * y.input + source_y) * x.input;
        const bool inside = z.Contains(source_z) && y.Contains(source_y);
        loops_.gather_kernel_row(columns_, inside ? input + pixel * columns_.pixel_stride : nullptr,
                                 begin, end, to, row_stride);
      }
    }
    rows += (end - begin) * row_stride;
    count -= end - begin;
  }
}

}  // namespace octet::internal
