// The input pixel behind each tap of a convolution, transposed or not.
#ifndef OCTET_KERNELS_PORTABLE_SOURCE_PIXEL_H_
#define OCTET_KERNELS_PORTABLE_SOURCE_PIXEL_H_

#include <array>
#include <cstdint>

#include "kernels/conv_layout.h"

namespace octet::internal {

// The input coordinate that a tap reads along one axis, or -1.
inline int64_t SourceAlong(const WindowAxis& axis, bool transposed, int64_t output, int64_t tap) {
  int64_t coordinate = axis.SourceOf(output, tap);
  if (transposed) {
    const int64_t spread = output + axis.pad - tap * axis.dilation;
    coordinate = spread % axis.stride == 0 ? spread / axis.stride : -1;
  }
  return axis.Contains(coordinate) ? coordinate : -1;
}

// Calls body(tap, source) for the taps that read a pixel, in order. Pixels count through the whole
// batch.
template <typename Body>
void ForEachSourcePixel(const std::array<WindowAxis, 3>& axes, bool transposed, int64_t pixel,
                        const Body& body) {
  const auto& [z, y, x] = axes;
  const int64_t line = pixel / x.output;
  const int64_t plane = line / y.output;
  const int64_t image = plane / z.output;
  for (int64_t tap_z = 0; tap_z < z.kernel; ++tap_z) {
    const int64_t at_z = SourceAlong(z, transposed, plane - image * z.output, tap_z);
    for (int64_t tap_y = 0; at_z >= 0 && tap_y < y.kernel; ++tap_y) {
      const int64_t at_y = SourceAlong(y, transposed, line - plane * y.output, tap_y);
      for (int64_t tap_x = 0; at_y >= 0 && tap_x < x.kernel; ++tap_x) {
        const int64_t at_x = SourceAlong(x, transposed, pixel - line * x.output, tap_x);
        if (at_x < 0) continue;
        body((tap_z * y.kernel + tap_y) * x.kernel + tap_x,
             ((image * z.input + at_z) * y.input + at_y) * x.input + at_x);
      }
    }
  }
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_SOURCE_PIXEL_H_
