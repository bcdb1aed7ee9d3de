#include "kernels/avx2/int8/dynamic_rows.h"

#include <algorithm>

#include "graph/base/rounding.h"
#include "kernels/avx2/int8/vectors.h"
#include "kernels/conv_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

constexpr double kNanosecondsPerElement = 0.1;
constexpr int kUnroll = 4;

OCTET_AVX2_BEGIN

// Widens [low, high] to hold the values, but for NaN.
void ExtendRange(const float* values, int64_t count, float& low, float& high) {
  __m256 lows[kUnroll] = {};
  __m256 highs[kUnroll] = {};
  int64_t i = 0;
  for (; i + kUnroll * kLanes <= count; i += kUnroll * kLanes) {
    OCTET_UNROLL
    for (int v = 0; v < kUnroll; ++v) {
      const __m256 x = _mm256_loadu_ps(values + i + v * kLanes);
      lows[v] = _mm256_min_ps(x, lows[v]);
      highs[v] = _mm256_max_ps(x, highs[v]);
    }
  }
  const __m256 lowest =
      _mm256_min_ps(_mm256_min_ps(lows[0], lows[1]), _mm256_min_ps(lows[2], lows[3]));
  const __m256 highest =
      _mm256_max_ps(_mm256_max_ps(highs[0], highs[1]), _mm256_max_ps(highs[2], highs[3]));
  OCTET_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    low = std::min(low, lowest[lane]);
    high = std::max(high, highest[lane]);
  }
  for (; i < count; ++i) {
    low = std::min(low, values[i]);
    high = std::max(high, values[i]);
  }
}

void QuantizeRow(const float* values, int64_t count, DynamicQuantization row, uint8_t* levels) {
  const __m256 scale = _mm256_set1_ps(row.scale);
  const __m256i zero_point = _mm256_set1_epi16(row.zero_point);
  int64_t i = 0;
  for (; i + kUnroll * kLanes <= count; i += kUnroll * kLanes) {
    __m256i steps[kUnroll];
    OCTET_UNROLL
    for (int v = 0; v < kUnroll; ++v) {
      steps[v] = _mm256_cvtps_epi32(_mm256_loadu_ps(values + i + v * kLanes) / scale);
    }
    __m256i words[kUnroll / 2];
    PackWords(steps, words);
    OCTET_STAGE(words, v, _mm256_adds_epi16(words[v], zero_point));
    StoreByteRows<kUnroll / 2, 2>(words, levels + i, kPanel);
  }
  for (; i < count; ++i) {
    const int steps = _mm_cvtss_si32(_mm_set_ss(values[i] / row.scale));
    levels[i] = std::clamp(steps + row.zero_point, 0, 255);
  }
}

OCTET_AVX2_END

}  // namespace

DynamicRows::DynamicRows(const ConvSpec& spec)
    : per_row_(spec.dynamic == ConvSpec::Dynamic::kPerRow),
      rows_(spec.input.shape[0] * Product(spec.input.shape, 2)),
      depth_(spec.input_channels()),
      stride_(spec.input.PixelStride()) {}

size_t DynamicRows::scratch_bytes() const {
  return RoundUp(rows_ * (sizeof(float) + sizeof(int32_t)), 64) + RoundUp(rows_ * depth_, 64);
}

QuantizedRows DynamicRows::Quantize(const float* input, std::byte* scratch) const {
  const QuantizedRows result{
      reinterpret_cast<uint8_t*>(scratch + scratch_bytes() - RoundUp(rows_ * depth_, 64)),
      reinterpret_cast<float*>(scratch), reinterpret_cast<int32_t*>(scratch) + rows_};
  const auto measure = [&](int64_t begin, int64_t end) {
    float low = 0;
    float high = 0;
    for (int64_t row = begin; row < end; ++row)
      ExtendRange(input + row * stride_, depth_, low, high);
    return DynamicQuantization::OfRange(low, high);
  };
  const DynamicQuantization whole = per_row_ ? DynamicQuantization{} : measure(0, rows_);
  ParallelFor(rows_, kNanosecondsPerElement * depth_, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      const DynamicQuantization chosen = per_row_ ? measure(row, row + 1) : whole;
      result.scales[row] = chosen.scale;
      result.zero_points[row] = chosen.zero_point;
      QuantizeRow(input + row * stride_, depth_, chosen, result.levels + row * depth_);
    }
  });
  return result;
}

OCTET_AVX2_BEGIN

void SubtractZeroPoints(const int32_t* zero_points, int64_t rows, const int32_t* weight_sums,
                        int32_t* sums) {
  for (int64_t row = 0; row < rows; ++row, sums += kPanel) {
    const __m256i zero_point = _mm256_set1_epi32(zero_points[row]);
    for (int i = 0; i < kPanel; i += kLanes) {
      const __m256i excess = _mm256_mullo_epi32(zero_point, LoadVector(weight_sums + i));
      StoreVector(sums + i, _mm256_sub_epi32(LoadVector(sums + i), excess));
    }
  }
}

OCTET_AVX2_END

}  // namespace octet::internal
