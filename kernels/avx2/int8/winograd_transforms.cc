#include "kernels/avx2/int8/winograd_transforms.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/avx2/int8/gemm.h"
#include "kernels/avx2/int8/weight_panel.h"

namespace octet::internal {
namespace {

using Words = int16_t __attribute__((vector_size(32)));
using Wrapping = uint32_t __attribute__((vector_size(32)));

constexpr uint32_t kInverseOfNine = 954437177;
// The transform multiplies a weight by up to 12 * 12, and the point must fit in int16.
constexpr int kMaxWeight = 32767 / 144;
constexpr int64_t kMaxSum = (1 << 25) - 1;

OCTET_AVX2_BEGIN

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
OCTET_INLINE void OutputLine(const Wrapping (&m)[kTileInputs], Wrapping (&outputs)[kTileOutputs]) {
  const Wrapping near_sum = m[1] + m[2];
  const Wrapping near_difference = m[1] - m[2];
  const Wrapping far_sum = m[3] + m[4];
  const Wrapping far_difference = (m[3] - m[4]) << 1;
  outputs[0] = m[0] + near_sum + far_sum;
  outputs[1] = near_difference + far_difference;
  outputs[2] = near_sum + (far_sum << 2);
  outputs[3] = near_difference + ((far_difference + m[5]) << 2);
}

struct PanelTotals {
  int32_t sums[kPanel] = {};
  int32_t magnitudes[kPanel] = {};
  bool too_large = false;
};

// Transforms one input channel's kernels.
void TransformKernel(const WeightPanel& source, int64_t input,
                     Words (&points)[kTileInputs][kTileInputs], PanelTotals& totals) {
  Words columns[3][kTileInputs];
  Words sum = {};
  Words magnitudes = {};
  Words too_large = {};
  for (int x = 0; x < 3; ++x) {
    Words taps[3];
    OCTET_UNROLL
    for (int y = 0; y < 3; ++y) {
      const __m256i weights = LoadVector(source.At(input, 3 * y + x));
      const auto magnitude = reinterpret_cast<Words>(_mm256_abs_epi16(weights));
      taps[y] = reinterpret_cast<Words>(weights);
      sum += taps[y];
      magnitudes += magnitude;
      too_large |= magnitude > kMaxWeight;
    }
    WeightLine(taps[0], taps[1], taps[2], columns[x]);
  }
  totals.too_large |= _mm256_movemask_epi8(reinterpret_cast<__m256i>(too_large)) != 0;
  if (totals.too_large) return;
  for (int y = 0; y < kTileInputs; ++y) {
    WeightLine(columns[0][y], columns[1][y], columns[2][y], points[y]);
  }
  AddWidened(totals.sums, reinterpret_cast<__m256i>(sum));
  AddWidened(totals.magnitudes, reinterpret_cast<__m256i>(magnitudes));
}

// Returns whether the panel's results will be exact.
bool TransformPanel(const WeightPanel& source, int64_t steps, uint8_t* to, int32_t* sums) {
  PanelTotals totals;
  // The points lie far apart, so each is written in a run of several pairs of input channels.
  constexpr int64_t kRun = 8;
  Words points[2 * kRun][kTileInputs][kTileInputs];
  for (int64_t first = 0; first < 2 * steps; first += kRun) {
    const int64_t pairs = std::min(kRun, 2 * steps - first);
    for (int64_t i = 0; i < 2 * pairs; ++i)
      TransformKernel(source, 2 * first + i, points[i], totals);
    if (totals.too_large) return false;
    for (int point = 0; point < kTilePoints; ++point) {
      const int y = point / kTileInputs;
      const int x = point % kTileInputs;
      for (int64_t pair = 0; pair < pairs; ++pair) {
        StoreInterleaved(to + (2 * point * steps + first + pair) * (kStepWeightBytes / 2),
                         reinterpret_cast<__m256i>(points[2 * pair][y][x]),
                         reinterpret_cast<__m256i>(points[2 * pair + 1][y][x]));
      }
    }
  }
  for (int i = 0; i < kPanel; ++i) {
    sums[i] = totals.sums[i];
    const int64_t same_sign_sum = (int64_t{totals.magnitudes[i]} + std::abs(sums[i])) / 2;
    if (255 * same_sign_sum > kMaxSum) return false;
  }
  return true;
}

OCTET_INLINE void TransformOutputVector(const int32_t* points, int64_t point_stride,
                                        __m256i initial, int32_t* sums, int64_t line_stride) {
  Wrapping rows[kTileInputs][kTileOutputs];
  OCTET_UNROLL
  for (auto& row : rows) {
    Wrapping m[kTileInputs];
    OCTET_UNROLL
    for (int x = 0; x < kTileInputs; ++x, points += point_stride) {
      m[x] = reinterpret_cast<Wrapping>(LoadVector(points));
    }
    OutputLine(m, row);
  }
  OCTET_UNROLL
  for (int x = 0; x < kTileOutputs; ++x) {
    Wrapping column[kTileOutputs];
    OutputLine({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]}, column);
    OCTET_UNROLL
    for (int y = 0; y < kTileOutputs; ++y) {
      const __m256i sum =
          _mm256_srai_epi32(reinterpret_cast<__m256i>(column[y] * kInverseOfNine), 6);
      StoreVector(sums + y * line_stride + x * kPanel, _mm256_add_epi32(sum, initial));
    }
  }
}

OCTET_AVX2_END

}  // namespace

WinogradWeights TransformWeights(const ConvSpec& spec) {
  WeightPanel source(spec);
  const int64_t steps = CeilDiv(spec.input_channels() * sizeof(int16_t), kStepRowBytes);
  const int64_t panel_bytes = kTilePoints * steps * kStepWeightBytes;
  WinogradWeights packed{steps, AllocatePacked(source.panel_count() * panel_bytes),
                         std::vector<int32_t>(source.panel_count() * kPanel)};
  for (int64_t panel = 0; panel < source.panel_count(); ++panel) {
    source.Read(panel);
    uint8_t* const to = packed.points.data<uint8_t>() + panel * panel_bytes;
    if (!TransformPanel(source, steps, to, &packed.sums[panel * kPanel])) return {};
  }
  return packed;
}

OCTET_AVX2_BEGIN

void TransformInput(const uint8_t* const (&pixels)[kTilePoints], int64_t channels, uint8_t* points,
                    int64_t point_stride) {
  for (int64_t channel = 0; channel < channels; channel += kPanel) {
    Words columns[kTileInputs][kTileInputs];
    OCTET_UNROLL
    for (int x = 0; x < kTileInputs; ++x) {
      Words d[kTileInputs];
      OCTET_UNROLL
      for (int y = 0; y < kTileInputs; ++y) {
        d[y] = reinterpret_cast<Words>(
            _mm256_cvtepu8_epi16(Load16Bytes(pixels[y * kTileInputs + x] + channel)));
      }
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
      for (int x = 0; x < kTileInputs; ++x, to += point_stride) {
        StoreVector(to, reinterpret_cast<__m256i>(line[x]));
      }
    }
  }
}

void TransformOutput(const int32_t* points, int64_t point_stride, int64_t tiles, int channels,
                     const int32_t* initial, int32_t* sums, int64_t line_stride) {
  for (int64_t tile = 0; tile < tiles; ++tile) {
    for (int i = 0; i < channels; i += kLanes) {
      TransformOutputVector(points + tile * kPanel + i, point_stride, LoadVector(initial + i),
                            sums + tile * kTileOutputs * kPanel + i, line_stride);
    }
  }
}

OCTET_AVX2_END

}  // namespace octet::internal
