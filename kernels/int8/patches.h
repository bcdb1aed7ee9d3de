// Turns the windows of a convolution into the rows of a matrix product.
#ifndef OCTET_KERNELS_INT8_PATCHES_H_
#define OCTET_KERNELS_INT8_PATCHES_H_

#include <array>
#include <cstdint>

#include "kernels/micro/int8_loops.h"

namespace octet::internal {

// A patch is one output pixel's window of one group's channels, as [tap][channel].
class Patches {
 public:
  Patches(const Int8Loops& loops, const std::array<WindowAxis, 3>& axes, int64_t channels,
          int64_t pixel_stride, uint8_t padding);

  int64_t bytes() const {
    return axes_[0].kernel * axes_[1].kernel * axes_[2].kernel * columns_.channels;
  }

  // Whether each patch is the input pixel of the same index, so that there is nothing to gather.
  bool AreInputPixels() const;

  // Writes the patches of `count` output pixels as rows. `input` points at the group's channels.
  void Gather(const uint8_t* input, int64_t first, int64_t count, uint8_t* rows,
              int64_t row_stride) const;

 private:
  const Int8Loops& loops_;
  std::array<WindowAxis, 3> axes_;
  PatchColumns columns_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_PATCHES_H_
