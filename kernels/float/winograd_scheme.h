// How Winograd's method covers a 1-D convolution of any kernel size, stride and dilation.
#ifndef OCTET_KERNELS_FLOAT_WINOGRAD_SCHEME_H_
#define OCTET_KERNELS_FLOAT_WINOGRAD_SCHEME_H_

#include <cstdint>
#include <vector>

#include "kernels/conv_layout.h"

namespace octet::internal {

// The outputs of a tile are `output_step` pixels apart, and the taps of a chunk `tap_step` taps.
// Both are the same distance in the input, so a tile and a chunk are a plain convolution of
// kFloatPoints evenly spaced inputs. The chunks' products are summed before they are turned back.
struct WinogradScheme {
  // The cheapest for the axis' kernel, whatever its extents.
  static WinogradScheme For(const WindowAxis& axis);

  // Products for each pair of channels.
  int64_t ProductsPerTile() const;

  // Tiles interleave: `output_step` of them cover a run of neighbouring pixels.
  int64_t TileCount(int64_t pixels) const;
  int64_t FirstPixelOf(int64_t tile) const {
    return tile / output_step * output_step * outputs + tile % output_step;
  }

  int64_t outputs;  // Of a tile.
  int64_t taps;     // Of a chunk. Those past the kernel's end count as zero.
  int64_t output_step;
  int64_t tap_step;
  std::vector<int64_t> chunks;       // Their first taps.
  std::vector<int64_t> direct_taps;  // Too few to repay a chunk.
};

// [panel][row][panel_width]. The rows are [point][chunk][input] and then [direct tap][input].
// `taps` gives the layer's tap for each of the scheme's.
Tensor PackWinogradPanels(const ConvSpec& spec, const WinogradScheme& scheme,
                          const std::vector<int64_t>& taps, int64_t panel_width);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_FLOAT_WINOGRAD_SCHEME_H_
