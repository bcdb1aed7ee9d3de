// The bound on int8 weights under which 16-bit partial sums cannot saturate.
//
// Without VNNI, x86 multiplies uint8 by int8 and adds neighbouring products in 16 bits. A group of
// weights whose products share such a sum is safe for every input if its positive weights sum to
// at most kSafeWeightSum, and its negative ones to at least -kSafeWeightSum.
#ifndef OCTET_KERNELS_SATURATION_H_
#define OCTET_KERNELS_SATURATION_H_

#include <cstdint>
#include <span>
#include <vector>

#include "graph/base/shape.h"

namespace octet::internal {

inline constexpr int kSafeWeightSum = 128;

struct LayerGeometry {
  int64_t input_channels = 1;   // Per group. For a linear layer, its inner dimension.
  int64_t output_channels = 1;  // Per group.
  int64_t groups = 1;
  Shape kernel;  // Empty for a linear layer.
  // Every stride and dilation is 1, and the layer is not transposed.
  bool unit_steps = false;
  Shape output;  // The spatial extents; empty if unknown, which counts as large.

  bool is_depthwise() const { return groups > 1 && input_channels == 1 && output_channels == 1; }
};

// Cycles on one core, for each pair of an input and an output channel. These are AVX2's.
struct WinogradCosts {
  double direct = 9.0 / 40;    // For a pixel.
  double product = 36.0 / 27;  // For a tile.
  double loading = 13;         // Of the weights, which goes on during the products.
  double transform = 6;        // For a tile, and for each channel rather than each pair.
  int input_multiple = 1;      // The input channels that are transformed together.
};

// Whether Winograd's algorithm, which is exact for any weights, is the fastest way to run a layer.
bool SuitsWinograd(const LayerGeometry& layer, int64_t batch, const WinogradCosts& costs);

// The group size at which Octet's kernels run the layer at full speed without VNNI: 1 (no bound), 2
// or 4. It does not depend on this CPU, since a file must not.
int FastestGroupSize(const LayerGeometry& layer);

// Indices into one output channel's weights, in ONNX's order [input channel, kernel...].
using WeightGroup = std::vector<int32_t>;

// The groups that must be safe. They have two or more members, and may overlap if the number of
// input channels is odd.
//   size 1: none.
//   size 2: the pairs that ONNX Runtime, oneDNN and OpenVINO add. They widen a depthwise layer
//           first, so it has none.
//   size 4: the two pairs that Octet adds in turn; these being safe, so are those of size 2. Of
//           depthwise layers, a 3x3 one has a group of four taps and one of five.
std::vector<WeightGroup> SaturationGroups(const LayerGeometry& layer, int size);

// Whether all groups of one output channel's weights are safe.
bool AreSafe(std::span<const int8_t> weights, const std::vector<WeightGroup>& groups);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SATURATION_H_
