// Splits a layer into plain convolutions.
#ifndef OCTET_KERNELS_PHASES_H_
#define OCTET_KERNELS_PHASES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/conv_layout.h"

namespace octet::internal {

// A plain convolution with some of a layer's taps, which gives evenly spaced pixels of its output.
struct Phase {
  // Along one axis, output i of the phase is output first + i * step of the layer's `extent`.
  struct Placement {
    int64_t first = 0;
    int64_t step = 1;
    int64_t extent = 1;
  };

  std::array<WindowAxis, 3> axes;
  std::array<Placement, 3> placements;
  std::vector<int64_t> taps;  // Of the layer's kernel, in the order of this phase's.

  // Whether the phase's pixels are all of the layer's, so that OutputPixel changes nothing.
  bool IsWhole() const {
    return placements[0].step == 1 && placements[1].step == 1 && placements[2].step == 1;
  }
  int64_t OutputPixel(int64_t pixel) const;
};

// A convolution is one phase. A transposed one has a phase for each remainder of the output
// coordinates by the strides; or none at all, if those would be over 1,024.
std::vector<Phase> SplitIntoPhases(const ConvSpec& spec);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PHASES_H_
