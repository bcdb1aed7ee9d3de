// Turns the windows of a convolution into the rows of a matrix product.
#ifndef OCTET_KERNELS_AVX2_INT8_PATCHES_H_
#define OCTET_KERNELS_AVX2_INT8_PATCHES_H_

#include <array>
#include <cstdint>

#include "kernels/conv_layout.h"

namespace octet::internal {

// Gathering and widening write this far past the end of a row.
inline constexpr int64_t kRowSlack = 32;

// A patch is one output pixel's window of one group's channels, as [tap][channel].
class Patches {
 public:
  Patches(const std::array<WindowAxis, 3>& axes, int64_t channels, int64_t pixel_stride,
          uint8_t padding);

  int64_t bytes() const { return axes_[0].kernel * axes_[1].kernel * axes_[2].kernel * channels_; }

  // Whether each patch is the input pixel of the same index, so that there is nothing to gather.
  bool AreInputPixels() const;

  // Writes the patches of `count` output pixels as rows. `input` points at the group's channels.
  void Gather(const uint8_t* input, int64_t first, int64_t count, uint8_t* rows,
              int64_t row_stride) const;

 private:
  // For output columns [begin, end), the taps of the one kernel row that reads `line`.
  void GatherKernelRow(const uint8_t* line, int64_t begin, int64_t end, uint8_t* rows,
                       int64_t row_stride) const;

  std::array<WindowAxis, 3> axes_;
  int64_t channels_;
  int64_t pixel_stride_;
  uint8_t padding_;
  // The output columns whose windows need no padding on the left or right.
  int64_t inner_begin_;
  int64_t inner_end_;
};

// From uint8 to int16, for Summation::kWide.
void WidenRows(const uint8_t* rows, int64_t row_stride, int64_t count, int64_t depth, uint8_t* wide,
               int64_t wide_stride);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_PATCHES_H_
