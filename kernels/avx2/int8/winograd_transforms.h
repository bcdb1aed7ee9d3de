// Winograd's F(4x4, 3x3) in integers.
//
// A tile of 6x6 inputs and a kernel each become 36 int16 points. The products of the points, summed
// over the input channels, transform back into 4x4 outputs. With the fractions cleared from the
// matrices, those come out 576 = 9 * 64 times too large and may have wrapped around. Multiplying by
// the inverse of 9 modulo 2^32 and shifting by 6 recovers every sum that fits in 26 bits.
#ifndef OCTET_KERNELS_AVX2_INT8_WINOGRAD_TRANSFORMS_H_
#define OCTET_KERNELS_AVX2_INT8_WINOGRAD_TRANSFORMS_H_

#include <cstdint>
#include <vector>

#include "kernels/conv_spec.h"

namespace octet::internal {

inline constexpr int kTileOutputs = 4;
inline constexpr int kTileInputs = 6;
inline constexpr int kTilePoints = kTileInputs * kTileInputs;

struct WinogradWeights {
  int64_t steps = 0;          // Of MultiplyPanel, through the input channels.
  Tensor points;              // [panel][point][step][kStepWeightBytes]; undefined if not exact.
  std::vector<int32_t> sums;  // Of each output channel's weights.
};

WinogradWeights TransformWeights(const ConvSpec& spec);

// Transforms a tile, given as a pointer to each of its pixels, into int16 `points`. Channels are
// read and written kPanel at a time.
void TransformInput(const uint8_t* const (&pixels)[kTilePoints], int64_t channels, uint8_t* points,
                    int64_t point_stride);

// Transforms `tiles` tiles of one panel, which lie side by side, from [point][tile][kPanel] into
// [line][pixel][kPanel], and adds `initial`. The strides count int32.
void TransformOutput(const int32_t* points, int64_t point_stride, int64_t tiles, int channels,
                     const int32_t* initial, int32_t* sums, int64_t line_stride);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_WINOGRAD_TRANSFORMS_H_
