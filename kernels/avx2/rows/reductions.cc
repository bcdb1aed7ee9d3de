// The primitives that reduce: over the taps of a window, or along a row.
#include <algorithm>
#include <limits>

#include "kernels/avx2/lanes.h"
#include "kernels/avx2/rows/row_ops.h"
#include "kernels/avx2/vector_math.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Independent chains that hide the latency of an addition.
constexpr int kChains = 4;
constexpr int64_t kChainedWidth = kChains * kFloatLanes;

OCTET_AVX2_BEGIN

[[gnu::flatten]] void MaxLevels(const Block<const uint8_t>& from_block, Taps taps,
                                const Block<uint8_t>& to_block, Extent extent) {
  const Block<const uint8_t> from = from_block;
  const Block<uint8_t> to = to_block;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto max_at = [&](int64_t i) {
      __m256i best = _mm256_setzero_si256();
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const auto* bytes = reinterpret_cast<const __m256i*>(from[row] + tap * taps.stride + i);
        best = _mm256_max_epu8(best, _mm256_loadu_si256(bytes));
      }
      return best;
    };
    int64_t i = 0;
    for (; i + 32 <= extent.width; i += 32)
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to[row] + i), max_at(i));
    if (i == extent.width) continue;
    const __m256i rest = max_at(i);
    const auto count = static_cast<int>(extent.width - i);
    StoreFirstBytes(to[row] + i, _mm256_castsi256_si128(rest), std::min(count, 16));
    if (count > 16)
      StoreFirstBytes(to[row] + i + 16, _mm256_extracti128_si256(rest, 1), count - 16);
  }
}

// to = factor * (the taps, folded into `start`)
template <typename Fold>
[[gnu::flatten]] void FoldTaps(Block<const float> from, Taps taps, float start, float factor,
                               Block<float> to, Extent extent, const Fold& fold) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto reduce = [&]<int kVectors>(int64_t i, auto lanes) {
      __m256 totals[kVectors];
#pragma GCC unroll kChains
      for (int v = 0; v < kVectors; ++v) totals[v] = Splat(start);
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const float* const values = from[row] + tap * taps.stride + i;
#pragma GCC unroll kChains
        for (int v = 0; v < kVectors; ++v)
          totals[v] = fold(totals[v], LoadLanes(values + v * kFloatLanes, lanes));
      }
#pragma GCC unroll kChains
      for (int v = 0; v < kVectors; ++v)
        StoreLanes(to[row] + i + v * kFloatLanes, totals[v] * Splat(factor), lanes);
    };
    int64_t i = 0;
    for (; i + kChainedWidth <= extent.width; i += kChainedWidth)
      reduce.template operator()<kChains>(i, AllLanes{});
    ForEachVector(i, extent.width, [&](int64_t column, auto lanes) {
      reduce.template operator()<1>(column, lanes);
    });
  }
}

struct Larger {  // Ignores a `value` of NaN.
  __m256 operator()(__m256 best, __m256 value) const { return _mm256_max_ps(value, best); }
};
struct Plus {
  __m256 operator()(__m256 sum, __m256 value) const { return sum + value; }
};

void MaxFloats(const Block<const float>& from, Taps taps, const Block<float>& to, Extent extent) {
  FoldTaps(from, taps, -kInfinity, 1, to, extent, Larger{});
}

void SumFloats(const Block<const float>& from, Taps taps, float factor, const Block<float>& to,
               Extent extent) {
  FoldTaps(from, taps, 0, factor, to, extent, Plus{});
}

[[gnu::flatten]] void SumLevels(const Block<const uint8_t>& from, Taps taps, const Levels& levels,
                                const Block<float>& to, Extent extent) {
  constexpr int64_t kMostTapsIn16Bits = 257;
  if (taps.count > kMostTapsIn16Bits)
    return PortableRowOps().sum_levels(from, taps, levels, to, extent);
  const __m256i count = _mm256_set1_epi32(static_cast<int32_t>(taps.count));
  const bool per_column = levels.column_stride != 0;
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t first = 0; first < extent.width; first += 16) {
      __m256i words = _mm256_setzero_si256();
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const auto* bytes = reinterpret_cast<const __m128i*>(from[row] + tap * taps.stride + first);
        words = _mm256_add_epi16(words, _mm256_cvtepu8_epi16(_mm_loadu_si128(bytes)));
      }
      ForEachVector(first, std::min(first + 16, extent.width), [&](int64_t i, auto lanes) {
        const __m256i sum = _mm256_cvtepu16_epi32(i == first ? _mm256_castsi256_si128(words)
                                                             : _mm256_extracti128_si256(words, 1));
        const __m256i zero_point = per_column ? LoadLanes(levels.zero_point + i, lanes)
                                              : _mm256_set1_epi32(*levels.zero_point);
        const __m256 scale = per_column ? LoadLanes(levels.scale + i, lanes) : Splat(*levels.scale);
        const __m256i steps = _mm256_sub_epi32(sum, _mm256_mullo_epi32(zero_point, count));
        StoreLanes(to[row] + i, _mm256_cvtepi32_ps(steps) * scale, lanes);
      });
    }
  }
}

// Folds term(index, lanes) over a row, lane by lane. `start` must be neutral.
template <typename Fold, typename Term>
OCTET_INLINE __m256 FoldRow(int64_t width, __m256 start, const Fold& fold, const Term& term) {
  __m256 chains[kChains] = {start, start, start, start};
  int64_t i = 0;
  for (; i + kChainedWidth <= width; i += kChainedWidth) {
#pragma GCC unroll kChains
    for (int v = 0; v < kChains; ++v)
      chains[v] = fold(chains[v], term(i + v * kFloatLanes, AllLanes{}));
  }
  __m256 total = fold(fold(chains[0], chains[1]), fold(chains[2], chains[3]));
  ForEachVector(i, width, [&](int64_t column, auto lanes) {
    total = fold(total, FirstLanes(term(column, lanes), lanes, start));
  });
  return total;
}

template <typename Term>
OCTET_INLINE __m256 SumOfRow(int64_t width, const Term& term) {
  return SumOfLanes(FoldRow(width, _mm256_setzero_ps(), Plus{}, term));
}

[[gnu::flatten]] void Normalize(const NormSpec& spec, const float* from, float* to) {
  const int64_t width = spec.width;
  const __m256 count = Splat(static_cast<float>(width));
  const auto load = [from](int64_t i, auto lanes) { return LoadLanes(from + i, lanes); };
  const __m256 mean = spec.subtract_mean ? SumOfRow(width, load) / count : _mm256_setzero_ps();
  const __m256 squares = SumOfRow(width, [&](int64_t i, auto lanes) {
    const __m256 centered = load(i, lanes) - mean;
    return centered * centered;
  });
  const __m256 factor = Splat(1) / _mm256_sqrt_ps(squares / count + Splat(spec.epsilon));
  const float* const scale = spec.scale.data();
  const float* const shift = spec.shift.data();
  ForEachVector(0, width, [&](int64_t i, auto lanes) {
    const __m256 normal = (load(i, lanes) - mean) * factor;
    StoreLanes(to + i,
               _mm256_fmadd_ps(normal, LoadLanes(scale + i, lanes), LoadLanes(shift + i, lanes)),
               lanes);
  });
}

[[gnu::flatten]] void Exponentiate(const Block<const float>& from, const Block<float>& to,
                                   float* sums, Extent extent) {
  // All maxima first, so that no row waits for its own. Starting from the lowest finite value turns
  // a row of -infinity into zeros.
  const __m256 lowest = Splat(std::numeric_limits<float>::lowest());
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* const scores = from[row];
    const auto load = [scores](int64_t i, auto lanes) { return LoadLanes(scores + i, lanes); };
    sums[row] = _mm256_cvtss_f32(MaxOfLanes(FoldRow(extent.width, lowest, Larger{}, load)));
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* const scores = from[row];
    float* const powers = to[row];
    const __m256 top = Splat(sums[row]);
    sums[row] = _mm256_cvtss_f32(SumOfRow(extent.width, [&](int64_t i, auto lanes) {
      const __m256 power = ExpOfSmall(LoadLanes(scores + i, lanes) - top);
      StoreLanes(powers + i, power, lanes);
      return power;
    }));
  }
}

[[gnu::flatten]] void SoftmaxColumns(const Block<float>& block, Extent extent) {
  const Block<float> values = block;
  ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
    __m256 top = Splat(-kInfinity);
    for (int64_t row = 0; row < extent.rows; ++row)
      top = _mm256_max_ps(LoadLanes(values[row] + i, lanes), top);
    __m256 sum = _mm256_setzero_ps();
    for (int64_t row = 0; row < extent.rows; ++row) {
      const __m256 power = ExpOfSmall(LoadLanes(values[row] + i, lanes) - top);
      StoreLanes(values[row] + i, power, lanes);
      sum += power;
    }
    const __m256 factor = Splat(1) / sum;
    for (int64_t row = 0; row < extent.rows; ++row)
      StoreLanes(values[row] + i, LoadLanes(values[row] + i, lanes) * factor, lanes);
  });
}

OCTET_AVX2_END

}  // namespace

void AddAvx2Reductions(RowOps& ops) {
  ops.max_levels = MaxLevels;
  ops.max_floats = MaxFloats;
  ops.sum_levels = SumLevels;
  ops.sum_floats = SumFloats;
  ops.normalize = Normalize;
  ops.exponentiate = Exponentiate;
  ops.softmax_columns = SoftmaxColumns;
}

}  // namespace octet::internal
