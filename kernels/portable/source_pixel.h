// The input pixel behind each tap of a convolution, transposed or not.
#ifndef OCTET_KERNELS_PORTABLE_SOURCE_PIXEL_H_
#define OCTET_KERNELS_PORTABLE_SOURCE_PIXEL_H_

#include <array>
#include <cstdint>

#include "kernels/conv_layout.h"

namespace octet::internal {

// Pixels count through the whole batch. Returns -1 if the tap reads none.
inline int64_t SourcePixel(const std::array<WindowAxis, 3>& axes, bool transposed, int64_t pixel,
                           int64_t tap) {
  int64_t source = 0;
  int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t output = pixel % axis->output;
    int64_t coordinate = axis->SourceOf(output, tap % axis->kernel);
    if (transposed) {
      const int64_t spread = output + axis->pad - tap % axis->kernel * axis->dilation;
      coordinate = spread % axis->stride == 0 ? spread / axis->stride : -1;
    }
    if (!axis->Contains(coordinate)) return -1;
    source += coordinate * stride;
    stride *= axis->input;
    pixel /= axis->output;
    tap /= axis->kernel;
  }
  return source + pixel * stride;
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_SOURCE_PIXEL_H_
