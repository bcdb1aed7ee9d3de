// The inner loops of float32 layers, as the drivers see them. Each target has one table of them.
#ifndef OCTET_KERNELS_MICRO_FLOAT_LOOPS_H_
#define OCTET_KERNELS_MICRO_FLOAT_LOOPS_H_

#include <cstdint>
#include <span>

#include "graph/ops/activation.h"
#include "kernels/glue/row_ops.h"

namespace octet::internal {

// Where the tiles of a block of pixels start from and go to. Rows and columns count within it.
struct FloatSink {
  const float* bias;
  Block<const float> residual;  // May have no data.
  Activation clip;              // Or kNone.
  Block<float> to;
};

// Some pixels times one panel of weights, which is two vectors wide.
struct FloatPanelProduct {
  // A pixel's window is `segments` runs of `depth` floats. pointers[segment][pixel] is a run.
  Block<const float* const> pointers;
  int64_t pixels;
  int64_t segments;
  int64_t depth;
  const float* weights;   // [segments * depth][panel]
  const float* upcoming;  // A panel to fetch into the cache meanwhile.
  int64_t column;         // The panel's first channel in the sink.
  // Its channels. They may include half of the next panel, which would be slow on its own.
  int64_t width;
};

// A whole panel among those that are read in turn.
struct FloatStream {
  const float* weights;
  FloatSink sink;  // At the panel's first channel.
};

// One output row of a depthwise layer. Each of its `lines` has `taps` weights, and pixel x
// multiplies tap t of a line with pointers[line][x * stride + t].
struct FloatRowProduct {
  Block<const float* const> pointers;
  int64_t lines;
  const float* weights;  // [line][tap][channel]
  Extent extent;         // At least a vector wide.
};

// The pixels of one line of an image, `stride` floats apart. A line in the padding is null.
struct PixelLine {
  const float* pixels;
  int64_t width;
  int64_t stride;
};

// Winograd's method turns this many neighbouring inputs into as many points. The products of the
// points of inputs and of r taps give kFloatPoints + 1 - r outputs.
inline constexpr int kFloatPoints = 8;

// The summed products of one tile.
struct FloatPointSums {
  Block<const float> points;  // [point][channel]
  Block<const float> direct;  // [output][channel], added to the outputs. May have no data.
  int64_t outputs;            // Of a whole tile.
  Extent extent;              // The outputs that are wanted. Whole vectors are read and written.
};

struct FloatLoops {
  using RowLoop = void (*)(const FloatRowProduct&, const FloatSink&);

  int lanes;
  int tile_rows;

  int64_t panel() const { return 2 * lanes; }

  // Layers read their input through tables of pointers, so that no window is copied and the loops
  // know no borders. table[i] points at pixel first + i * step of the line, or else at `zeros`.
  void (*point_at_pixels)(const PixelLine& line, int64_t first, int64_t step, int64_t count,
                          const float* zeros, const float** table);
  void (*multiply)(const FloatPanelProduct& product, const FloatSink& sink);
  // The same for at most kMostStreamedRows pixels, with the streams' panels for the product's.
  void (*multiply_streams)(const FloatPanelProduct& product, std::span<const FloatStream> streams);
  // The same for a few channels, with weights as [channel][segments * depth]. Its sums run along
  // the depth, so they round differently at each vector width.
  void (*multiply_narrow)(const FloatPanelProduct& product, const FloatSink& sink);
  // to[point][channel], from kFloatPoints pixels.
  void (*to_points)(const float* const* pixels, int64_t channels, const Block<float>& to);
  // False if a sum was not finite.
  bool (*from_points)(const FloatPointSums& sums, const FloatSink& sink);
  // For 1 tap at stride 1, or for 3 or 5 at stride 1 or 2.
  RowLoop (*choose_row_loop)(int64_t taps, int64_t stride, int64_t pixels);
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_MICRO_FLOAT_LOOPS_H_
