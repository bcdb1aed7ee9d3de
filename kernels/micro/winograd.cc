// Winograd's F(4x4, 3x3) in integers.
//
// A tile of 6x6 inputs and a kernel each become 36 int16 points. The products of the points, summed
// over the input channels, transform back into 4x4 outputs. With the fractions cleared from the
// matrices, those come out 576 = 9 * 64 times too large and may have wrapped around. Multiplying by
// the inverse of 9 modulo 2^32 and shifting by 6 recovers every sum that fits in 26 bits.
#include <algorithm>
#include <cstdlib>

#include "kernels/micro/packing.h"

OCTET_SIMD_BEGIN
namespace {

constexpr uint32_t kInverseOfNine = 954437177;
// The transform multiplies a weight by up to 12 * 12, and the point must fit in int16.
constexpr int kMaxWeight = 32767 / 144;
constexpr int64_t kMaxSum = (1 << 25) - 1;
constexpr int kTaps = 9;

// 24 G, but for the last row, which is 6 G and is made up for in OutputLine.
OCTET_INLINE void WeightLine(Words a, Words b, Words c, Words (&points)[kTileInputs]) {
  points[0] = 6 * a;
  points[1] = -4 * (a + c + b);
  points[2] = -4 * (a + c - b);
  points[3] = a + 4 * c + 2 * b;
  points[4] = a + 4 * c - 2 * b;
  points[5] = 6 * c;
}

// B transposed.
OCTET_INLINE void InputLine(const Words (&d)[kTileInputs], Words (&points)[kTileInputs]) {
  const Words even = d[4] - d[2];
  const Words odd = d[3] - d[1];
  const Words far_even = d[4] - (d[2] << 2);
  const Words far_odd = d[3] - (d[1] << 2);
  points[0] = ((d[0] - d[2]) << 2) + even;
  points[1] = far_even + far_odd;
  points[2] = far_even - far_odd;
  points[3] = even + (odd + odd);
  points[4] = even - (odd + odd);
  points[5] = d[5] - d[3] - (odd << 2);
}

// A transposed.
OCTET_INLINE void OutputLine(const WrappingInts (&m)[kTileInputs],
                             WrappingInts (&outputs)[kTileOutputs]) {
  const WrappingInts near_sum = m[1] + m[2];
  const WrappingInts near_difference = m[1] - m[2];
  const WrappingInts far_sum = m[3] + m[4];
  const WrappingInts far_difference = (m[3] - m[4]) << 1;
  outputs[0] = m[0] + near_sum + far_sum;
  outputs[1] = near_difference + far_difference;
  outputs[2] = near_sum + (far_sum << 2);
  outputs[3] = near_difference + ((far_difference + m[5]) << 2);
}

// Adds up each channel's weights, and returns whether they are small enough.
bool FitsExactly(const int16_t* const* depth, int64_t count, int32_t* sums) {
  int32_t magnitudes[kPanel] = {};
  Words largest = {};
  for (int64_t first = 0; first < count; first += kTaps) {
    Words sum = {};
    Words magnitude = {};
    for (int tap = 0; tap < kTaps; ++tap) {
      const Words weights = LoadWords(depth[first + tap]);
      sum += weights;
      magnitude += Magnitude(weights);
      largest = MaxOfIntegers(largest, Magnitude(weights));
    }
    AddWidened(sums, sum);
    AddWidened(magnitudes, magnitude);
  }
  for (int i = 0; i < kPanel; ++i) {
    const int64_t same_sign_sum = (int64_t{magnitudes[i]} + std::abs(sums[i])) / 2;
    if (255 * same_sign_sum > kMaxSum) return false;
  }
  return LargestWord(largest) <= kMaxWeight;
}

void TransformKernel(const int16_t* const* taps, Words (&points)[kTileInputs][kTileInputs]) {
  Words columns[3][kTileInputs];
  for (int x = 0; x < 3; ++x)
    WeightLine(LoadWords(taps[x]), LoadWords(taps[3 + x]), LoadWords(taps[6 + x]), columns[x]);
  for (int y = 0; y < kTileInputs; ++y)
    WeightLine(columns[0][y], columns[1][y], columns[2][y], points[y]);
}

bool TransformWeights(const int16_t* const* depth, int64_t steps, uint8_t* to, int32_t* sums) {
  if (!FitsExactly(depth, 4 * steps * kTaps, sums)) return false;
  // The points lie far apart, so each is written in a run of several pairs of input channels.
  constexpr int64_t kRun = 64 / kLanes;
  Words points[2 * kRun][kTileInputs][kTileInputs];
  for (int64_t first = 0; first < 2 * steps; first += kRun) {
    const int64_t pairs = std::min(kRun, 2 * steps - first);
    for (int64_t i = 0; i < 2 * pairs; ++i)
      TransformKernel(depth + (2 * first + i) * kTaps, points[i]);
    for (int point = 0; point < kTilePoints; ++point) {
      const int y = point / kTileInputs;
      const int x = point % kTileInputs;
      for (int64_t pair = 0; pair < pairs; ++pair) {
        StoreInterleaved(to + (2 * point * steps + first + pair) * 2 * kVectorBytes,
                         points[2 * pair][y][x], points[2 * pair + 1][y][x]);
      }
    }
  }
  return true;
}

void TransformInput(const uint8_t* const (&pixels)[kTilePoints], int64_t channels, uint8_t* points,
                    int64_t point_stride) {
  for (int64_t channel = 0; channel < channels; channel += kPanel) {
    Words columns[kTileInputs][kTileInputs];
    OCTET_UNROLL
    for (int x = 0; x < kTileInputs; ++x) {
      Words d[kTileInputs];
      OCTET_UNROLL
      for (int y = 0; y < kTileInputs; ++y)
        d[y] = WidenToWords(pixels[y * kTileInputs + x] + channel);
      InputLine(d, columns[x]);
    }
    uint8_t* to = points + channel * sizeof(int16_t);
    OCTET_UNROLL
    for (int y = 0; y < kTileInputs; ++y) {
      Words line[kTileInputs];
      InputLine({columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y],
                 columns[5][y]},
                line);
      OCTET_UNROLL
      for (int x = 0; x < kTileInputs; ++x, to += point_stride) StoreInts(to, As<Ints>(line[x]));
    }
  }
}

OCTET_INLINE void TransformOutputVector(const int32_t* points, int64_t point_stride, Ints initial,
                                        int32_t* sums, int64_t line_stride) {
  WrappingInts rows[kTileInputs][kTileOutputs];
  OCTET_UNROLL
  for (auto& row : rows) {
    WrappingInts m[kTileInputs];
    OCTET_UNROLL
    for (int x = 0; x < kTileInputs; ++x, points += point_stride)
      m[x] = As<WrappingInts>(LoadInts(points));
    OutputLine(m, row);
  }
  OCTET_UNROLL
  for (int x = 0; x < kTileOutputs; ++x) {
    WrappingInts column[kTileOutputs];
    OutputLine({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]}, column);
    OCTET_UNROLL
    for (int y = 0; y < kTileOutputs; ++y) {
      const Ints sum = As<Ints>(column[y] * kInverseOfNine) >> 6;
      StoreInts(sums + y * line_stride + x * kPanel, sum + initial);
    }
  }
}

void TransformOutput(const int32_t* points, int64_t point_stride, int64_t tiles, int channels,
                     const int32_t* initial, int32_t* sums, int64_t line_stride) {
  for (int64_t tile = 0; tile < tiles; ++tile) {
    for (int i = 0; i < channels; i += kLanes) {
      TransformOutputVector(points + tile * kPanel + i, point_stride, LoadInts(initial + i),
                            sums + tile * kTileOutputs * kPanel + i, line_stride);
    }
  }
}

}  // namespace

void AddWinograd(Int8Loops& loops) {
  loops.transform_weights = TransformWeights;
  loops.transform_input = TransformInput;
  loops.transform_output = TransformOutput;
}

OCTET_SIMD_END
