// Float32 depthwise convolution: a few neighbouring pixels at a time, through all their channels.
#include <algorithm>

#include "graph/base/shape.h"
#include "kernels/micro/float_tile.h"

OCTET_SIMD_BEGIN
namespace {

// Needs kPixels pixels and a vector of channels: the last tile of each overlaps the one before.
template <int kTaps, int kStride, int kPixels>
[[gnu::flatten]] void ConvolveRow(const FloatRowProduct& row, const FloatSink& sink) {
  const auto [pixels, channels] = row.extent;
  for (int64_t next_pixel = 0; next_pixel < pixels; next_pixel += kPixels) {
    const int64_t pixel = std::min(next_pixel, pixels - kPixels);
    for (int64_t next_channel = 0; next_channel < channels; next_channel += kLanes) {
      const int64_t channel = std::min(next_channel, channels - kLanes);
      FloatTile<kPixels, 1> tile;
      tile.Start(sink, channel);
      const float* weights = row.weights + channel;
      for (int64_t line = 0; line < row.lines; ++line) {
        Floats taps[kTaps];
        OCTET_UNROLL
        for (int t = 0; t < kTaps; ++t, weights += channels) taps[t] = LoadFloats(weights);
        const float* const* const columns = row.pointers[line] + pixel * kStride;
        OCTET_UNROLL
        for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column) {
          const Floats value = LoadFloats(columns[column] + channel);
          OCTET_UNROLL
          for (int t = 0; t < kTaps; ++t) {
            const int x = (column - t) / kStride;
            if (column < t || (column - t) % kStride != 0 || x >= kPixels) continue;
            AddProduct(tile.sums[x][0], value, taps[t]);
          }
        }
      }
      tile.Store(sink, pixel, channel);
    }
  }
}

template <int kTaps, int kStride>
FloatLoops::RowLoop ChooseTileWidth(int64_t pixels) {
  if (pixels < 4) return ConvolveRow<kTaps, kStride, 1>;
  if (pixels < 7) return ConvolveRow<kTaps, kStride, 4>;
  if (pixels == 9 || pixels == 10) return ConvolveRow<kTaps, kStride, 5>;
  return RoundUp(pixels, 7) < RoundUp(pixels, 8) ? ConvolveRow<kTaps, kStride, 7>
                                                 : ConvolveRow<kTaps, kStride, 8>;
}

FloatLoops::RowLoop ChooseRowLoop(int64_t taps, int64_t stride, int64_t pixels) {
  if (taps == 1) return ChooseTileWidth<1, 1>(pixels);
  if (taps == 3) return stride == 1 ? ChooseTileWidth<3, 1>(pixels) : ChooseTileWidth<3, 2>(pixels);
  return stride == 1 ? ChooseTileWidth<5, 1>(pixels) : ChooseTileWidth<5, 2>(pixels);
}

}  // namespace

void AddFloatDepthwise(FloatLoops& loops) { loops.choose_row_loop = ChooseRowLoop; }

OCTET_SIMD_END
