// The inner loops of int8 layers, as the drivers see them. Each target has one table of them.
//
// A panel is the output channels that a loop works on together: two vectors of int32 sums.
#ifndef OCTET_KERNELS_MICRO_INT8_LOOPS_H_
#define OCTET_KERNELS_MICRO_INT8_LOOPS_H_

#include <array>
#include <cstdint>
#include <span>

#include "graph/base/tensor.h"
#include "graph/ops/activation.h"
#include "kernels/conv_layout.h"
#include "kernels/glue/row_ops.h"
#include "kernels/saturation.h"

namespace octet::internal {

inline constexpr int kWidestPanel = 32;

// How products are added. Each is exact for the weights that it is chosen for, and takes all the
// weights that those above it take.
enum class Summation {
  kQuads,  // uint8 x int8; four products in 16 bits. For weights with safe groups of 4.
  kPairs,  // uint8 x int8; two products in 16 bits. For weights with safe groups of 2.
  kDot,    // uint8 x int8, in 32 bits. Needs VNNI, where it replaces the two above.
  kWide,   // int16 x int16, for any weights.
};

// Swish or Gelu without a division: max(x, 0) - a p(a)^8, where a = min(|x|, limit).
struct QuickActivation {
  float limit = 0;                    // 0 if there is none.
  int degree = 0;                     // At least 4.
  std::array<float, 8> polynomial{};  // The constant term first.
};

// What follows the sums of a layer, with scales and zero points folded together:
//
//   y = clamp(sum * scale + shift + residual * residual_scale, low, high)
//   y = activation(y) * post_scale + post_shift + residual * residual_scale
//
// Every target takes exactly these steps, each rounded once, so that all give the same bits.
struct EpilogueSteps {
  // The lists of per-channel constants. The zero points are int32.
  enum List {
    kScale,
    kShift,
    kResidualScale,
    kLow,
    kHigh,
    kPostScale,
    kPostShift,
    kZeroPoint,
    kLists
  };

  enum Form {
    kRequantizes,  // level = round(min(sum * scale + shift, high))
    kCommon,       // Levels in and out, rounded without care; hard-swish or a quick activation.
    kAny,
  };

  DType output = DType::kUndefined;
  DType residual_first = DType::kUndefined;
  DType residual_last = DType::kUndefined;
  bool has_low = false;
  bool has_high = false;
  Activation activation;  // The post scale and shift are taken only with one.
  QuickActivation quick;  // Replaces it, if close enough for the output.
  decltype(RowOps::activate) activate = nullptr;
  // Limits y, and adds the output's zero point after rounding. Otherwise a shift holds it.
  bool rounds_with_care = false;
  Form form = kAny;
};

// Where the sums of one panel go. All pointers are at its first channel and its first pixel.
struct PanelOutput {
  const EpilogueSteps* steps;
  const float* constants;  // [EpilogueSteps::List][kWidestPanel]
  int channels;
  int64_t pixel_step;  // From one row of sums to the next.
  uint8_t* output;
  int64_t output_stride;  // In bytes, from one pixel to the next,
  int64_t output_step;    // and from one row of sums to the next.
  const uint8_t* residual;
  int64_t residual_stride;
  int64_t residual_step;
  // For a dynamic layer: each pixel's input quantization, and each channel's sum of weights.
  const float* pixel_scales;
  const int32_t* pixel_zero_points;
  const int32_t* weight_sums;
};

// A step takes 8 bytes of each row, and the panel's weights for them: [2][panel][4 bytes].
inline constexpr int kStepRowBytes = 8;

// Rows of activations times one panel of weights.
struct PanelProduct {
  Summation summation;
  const uint8_t* rows;
  int64_t row_stride;  // In bytes.
  int64_t row_count;
  const uint8_t* weights;
  int64_t steps;
  int channels;
  const int32_t* initial;  // The values at which each row's sums start.
  // Weights of the same size, needed next, which are fetched into the cache meanwhile.
  const uint8_t* upcoming;
};

// A panel among those that are read in turn.
struct PanelStream {
  const uint8_t* weights;
  const int32_t* initial;
  PanelOutput to;
};

// Gathering writes this far past the end of a row.
inline constexpr int64_t kRowSlack = 32;

// The columns of a layer's windows, in one group's channels.
struct PatchColumns {
  WindowAxis x;
  int64_t channels;
  int64_t pixel_stride;
  uint8_t padding;
  // The output columns whose windows need no padding on the left or right.
  int64_t inner_begin;
  int64_t inner_end;
};

// Winograd's F(4x4, 3x3): a tile of 6x6 inputs gives 36 points, and those 4x4 outputs.
inline constexpr int kTileOutputs = 4;
inline constexpr int kTileInputs = 6;
inline constexpr int kTilePoints = kTileInputs * kTileInputs;

// A depthwise layer first spreads a tile of its input into a plane. An entry of it has 32 bits for
// each channel of the panel, and in them the pixels that neighbouring taps of a kernel row read:
// four bytes for kDot or two words for kWide, the last tap lowest. One multiplication applies them.
struct DepthwiseTile {
  Summation summation;
  uint8_t* plane;

  const uint8_t* image;    // At the panel's channels.
  const uint8_t* padding;  // Their zero points.
  int64_t pixel_stride;
  int64_t image_height;
  int64_t image_width;
  int64_t top;  // The input coordinates of the first entry's first tap.
  int64_t left;
  int64_t lines;
  int64_t line_spacing;  // Input lines from one line of the plane to the next.
  int64_t entries;       // In a line.
  int64_t spacing;       // Input columns from one entry to the next.
  int64_t dilation;
  int taps;  // In an entry.
  // Entries this far apart share all their taps but the last `new_taps`.
  int64_t chains;
  int new_taps;

  int64_t height;  // Of the output.
  int64_t width;
  int64_t line_step;  // In bytes of the plane, from one output line to the next.
  int64_t pixel_step;
  const int64_t* offsets;  // Of each entry that an output reads.
  int64_t offset_count;
  const uint8_t* weights;  // An entry for each offset.
  const int32_t* initial;
  int64_t destination_line;  // In pixels.
};

// Some lines of a 3x3 depthwise layer whose weights have safe groups of 4, in 16 of its channels.
// A tile is four outputs, a dilation apart, so that they share their input columns.
struct Depthwise3x3Strip {
  static constexpr int kChannels = 16;
  static constexpr int kTilePixels = 4;
  // The two taps of each vector of weights; -1 stands for a weight of zero.
  static constexpr int kTapPairs[][2] = {{0, 3}, {1, 4}, {2, 5}, {6, 7}, {8, -1}, {-1, 6}, {7, 8}};

  struct alignas(32) Weights {
    int8_t pairs[std::size(kTapPairs)][kChannels][2];
    int32_t sums[kChannels];
  };

  // Tiles that follow each other in a line, and need padding in the same columns.
  struct TileRun {
    const uint8_t* pixels[3][2 * kTilePixels + 1];  // What the first tile reads.
    int64_t first_output;                           // In the strip.
    int64_t tiles;
  };

  const TileRun* runs;
  int64_t run_count;
  int64_t stride;
  int64_t tile_bytes;  // From one tile's input to the next one's.
  int64_t channel;
  const Weights* weights;
  const int32_t* initial;  // Null for zeros.
};

struct Int8Loops {
  int panel;
  int tile_rows;  // `multiply` is fastest on a multiple of these.
  bool has_dot;
  WinogradCosts winograd;

  int64_t step_bytes() const { return kStepRowBytes * panel; }

  void (*multiply)(const PanelProduct& product, const PanelOutput& to);
  // The same for at most kMostStreamedRows rows, with the streams' panels for the product's.
  void (*multiply_streams)(const PanelProduct& product, std::span<const PanelStream> streams);
  // One kWide product for each of Winograd's points, whose weights follow each other. Writes
  // [point][row][panel].
  void (*multiply_points)(const PanelProduct& first, int64_t row_point_bytes, int32_t* sums,
                          int64_t point_sums);
  void (*finish)(const int32_t* sums, int64_t rows, const PanelOutput& to);

  void (*depthwise)(const DepthwiseTile& tile, const PanelOutput& to);
  // Null with VNNI, where the general loop is faster.
  void (*depthwise_3x3)(const Depthwise3x3Strip& strip, const PanelOutput& to);

  // For output columns [begin, end), the taps of the kernel row that reads `line`, or padding if
  // that is null.
  void (*gather_kernel_row)(const PatchColumns& columns, const uint8_t* line, int64_t begin,
                            int64_t end, uint8_t* rows, int64_t row_stride);
  // From uint8 to int16, for Summation::kWide. The depth is rounded up to a panel.
  void (*widen_rows)(const uint8_t* rows, int64_t row_stride, int64_t count, int64_t depth,
                     uint8_t* wide, int64_t wide_stride);

  // Takes each channel's zero point from `count` panels of weights.
  void (*center_weights)(const uint8_t* weights, DType dtype, const int16_t* zero_points,
                         int64_t count, int16_t* centered);
  // Both pack whole steps of depth[k], a panel of centered weights, and add up each channel's.
  // pack_bytes returns the first summation that is exact; if that is kWide, its work is of no use.
  Summation (*pack_bytes)(const int16_t* const* depth, int64_t count, uint8_t* to, int32_t* sums);
  void (*pack_words)(const int16_t* const* depth, int64_t count, uint8_t* to, int32_t* sums);

  // From depth[input][tap] to [point][step]. Returns whether the layer's sums will be exact.
  bool (*transform_weights)(const int16_t* const* depth, int64_t steps, uint8_t* to, int32_t* sums);
  // Transforms a tile, given as a pointer to each of its pixels, into int16 points, a panel of
  // channels at a time.
  void (*transform_input)(const uint8_t* const (&pixels)[kTilePoints], int64_t channels,
                          uint8_t* points, int64_t point_stride);
  // Transforms `tiles` tiles, which lie side by side, from [point][tile][panel] into
  // [line][pixel][panel], and adds `initial`. The strides count int32.
  void (*transform_output)(const int32_t* points, int64_t point_stride, int64_t tiles, int channels,
                           const int32_t* initial, int32_t* sums, int64_t line_stride);

  // Widens [low, high] to hold the values, but for NaN.
  void (*extend_range)(const float* values, int64_t count, float& low, float& high);
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_MICRO_INT8_LOOPS_H_
