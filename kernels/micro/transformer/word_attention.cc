// Attention on 16-bit integers, whose products take half the time of float ones.
#include <algorithm>
#include <limits>

#include "kernels/micro/float_tile.h"
#include "kernels/micro/transformer/loops.h"
#include "kernels/simd/vector_math.h"

OCTET_SIMD_BEGIN
namespace {

// Floats are summed in 16 lanes at every width.
constexpr int kSumVectors = 16 / kLanes;
constexpr int kRunVectors = kKeyRun / kLanes;

OCTET_INLINE float Total(Floats (&sums)[kSumVectors]) {
  for (int i = 1; i < kSumVectors; ++i) sums[0] += sums[i];
  return FoldLanes(sums[0], [&](Floats a, Floats b) OCTET_INLINE_LAMBDA { return a + b; })[0];
}

OCTET_INLINE Ints RoundPair(Floats low, Floats high) {
  return (Round(low) & 0xffff) | As<Ints>(As<WrappingInts>(Round(high)) << 16);
}

float LongestRow(const Block<const float>& from, Extent extent) {
  float longest = 0;
  for (int64_t row = 0; row < extent.rows; ++row) {
    Floats sums[kSumVectors] = {};
    const float* const values = from[row];
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const Floats x = FirstLanes(LoadFloats(values + i, lanes), lanes, Floats{});
      sums[i / kLanes % kSumVectors] += x * x;
    });
    const float sum = Total(sums);
    if (!(sum <= std::numeric_limits<float>::max())) return sum;
    longest = std::max(longest, sum);
  }
  return longest;
}

void ColumnTops(const Block<const float>& from, Extent extent, float* tops) {
  // The bits of magnitudes are ordered as they are, with NaN above all.
  std::fill_n(tops, extent.width, 0.0F);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* const values = from[row];
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const Ints magnitude = LoadInts(values + i, lanes) & INT32_MAX;
      StoreInts(tops + i, MaxOfIntegers(magnitude, LoadInts(tops + i, lanes)), lanes);
    });
  }
}

void RoundPairs(const Block<const float>& low, const Block<const float>& high, const float* factors,
                const Block<int32_t>& to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* const first = low[row];
    const float* const second = high[row];
    int32_t* const pairs = to[row];
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const Floats factor = LoadFloats(factors + i, lanes);
      StoreInts(
          pairs + i,
          RoundPair(LoadFloats(first + i, lanes) * factor, LoadFloats(second + i, lanes) * factor),
          lanes);
    });
  }
}

// Calls take(row, vector, sums) with the products of some rows and one panel.
template <int kRows, typename Take>
OCTET_INLINE void MultiplyPanel(Block<const int32_t> a, const int32_t* panel, int64_t pairs,
                                const Take& take) {
  const int32_t* rows[kRows];
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) rows[row] = a[row];
  Ints sums[2 * kRows];
  OCTET_STAGE(sums, i, Ints{});
  int64_t k = 0;
  do {
    Ints right[2];
    OCTET_STAGE(right, v, LoadInts(panel + k * kPanel + v * kLanes));
    OCTET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Ints left = SplatInt(rows[row][k]);
      OCTET_UNROLL
      for (int v = 0; v < 2; ++v) {
#if OCTET_HAS_DOT
        AddWordProducts(sums[2 * row + v], left, right[v]);
#else
        Accumulate(sums[2 * row + v], MultiplyWords(left, right[v]));
#endif
      }
    }
  } while (++k < pairs);
  Settle(sums);
  OCTET_UNROLL
  for (int i = 0; i < 2 * kRows; ++i) take(i / 2, i % 2, ToFloats(sums[i]));
}

template <int kRows>
[[gnu::noinline]] void Score(const WordAttention& job, Block<float> scores) {
  const Block<const int32_t> queries{job.queries, job.pairs};
  const int64_t pairs = job.pairs;
  const int32_t* keys = job.keys;
  for (int64_t left = job.key_count; left > 0; left -= kPanel) {
    MultiplyPanel<kRows>(queries, keys, pairs,
                         [&](int row, int vector, Floats sums) OCTET_INLINE_LAMBDA {
                           StoreFloats(scores[row] + vector * kLanes, sums);
                         });
    keys += kPanel * pairs;
    scores.data += kPanel;
  }
}

float Highest(const float* scores, int64_t count) {
  Floats tops[kRunVectors];
  OCTET_STAGE(tops, i, LoadFloats(scores + i * kLanes));
  for (int64_t key = kKeyRun; key < count; key += kKeyRun)
    OCTET_STAGE(tops, i, Max(tops[i], LoadFloats(scores + key + i * kLanes)));
  for (const Floats top : tops) tops[0] = Max(tops[0], top);
  return FoldLanes(tops[0], [&](Floats a, Floats b) OCTET_INLINE_LAMBDA { return Max(a, b); })[0];
}

// Turns scores into 2^(slope (score - top)), and returns the sum of those.
float Exponentiate(float* scores, int64_t count, float top, float slope) {
  Floats sums[kSumVectors] = {};
  for (int64_t key = 0; key < count; key += kKeyRun) {
    Floats x[kRunVectors];
    Floats power[kRunVectors];
    OCTET_STAGE(x, i, (LoadFloats(scores + key + i * kLanes) - top) * slope);
    SplitPowerOfTwo(x, power);
    OCTET_STAGE(x, i, x[i] * power[i]);
    OCTET_UNROLL
    for (int i = 0; i < kRunVectors; ++i) {
      StoreFloats(scores + key + i * kLanes, x[i]);
      sums[i % kSumVectors] += x[i];
    }
  }
  return Total(sums);
}

void RoundWeights(const float* weights, int64_t count, float factor, int32_t* pairs) {
  for (int64_t key = 0; key < count; key += kKeyRun) {
    OCTET_UNROLL
    for (int i = 0; i < kKeyRun / 2; i += kLanes) {
      const float* const low = weights + key + i;
      StoreInts(pairs + key / 2 + i,
                RoundPair(LoadFloats(low) * factor, LoadFloats(low + kKeyRun / 2) * factor));
    }
  }
}

// mixed += step * weights * values, for one panel.
template <int kRows>
[[gnu::noinline]] void Mix(const int32_t* weights, const int32_t* values, int64_t pairs,
                           const float* steps, Block<float> mixed) {
  MultiplyPanel<kRows>({weights, kWeighedKeys / 2}, values, pairs,
                       [&](int row, int vector, Floats sums) OCTET_INLINE_LAMBDA {
                         float* const to = mixed[row] + vector * kLanes;
                         StoreFloats(to, MulAdd(sums, Splat(steps[row]), LoadFloats(to)));
                       });
}

template <int kRows>
void AttendRows(const WordAttention& job) {
  // Keys that weigh less than this together do not count beside the one whose weight is 1.
  constexpr float kLeastSum = 1e-20F;
  const int64_t padded = (job.key_count + kKeyRun - 1) / kKeyRun * kKeyRun;
  const Block<float> scores{job.scores, padded};
  Score<kRows>(job, scores);
  float tops[kRows];
  float totals[kRows] = {};
  for (int row = 0; row < kRows; ++row) {
    std::fill(scores[row] + job.key_count, scores[row] + padded,
              -std::numeric_limits<float>::infinity());
    tops[row] = Highest(scores[row], padded);
  }
  const Block<float> mixed{job.mixed, job.value_depth};
  std::fill_n(job.mixed, kRows * job.value_depth, 0.0F);
  alignas(64) int32_t weights[kRows * kWeighedKeys / 2];
  for (int64_t first = 0; first < padded; first += kWeighedKeys) {
    const int64_t count = std::min(kWeighedKeys, padded - first);
    float steps[kRows];
    for (int row = 0; row < kRows; ++row) {
      const float sum = Exponentiate(scores[row] + first, count, tops[row],
                                     job.scale * std::numbers::log2e_v<float>);
      totals[row] += sum;
      // No weight exceeds 1, or their sum.
      steps[row] = std::max(std::clamp(sum, kLeastSum, 1.0F) / kWordSteps, sum / kWeightSteps);
    }
    for (int row = 0; row < kRows; ++row)
      RoundWeights(scores[row] + first, count, 1 / steps[row], weights + row * kWeighedKeys / 2);
    for (int64_t column = 0; column < job.value_depth; column += kPanel) {
      Mix<kRows>(weights, job.values + (column * padded + first * kPanel) / 2, count / 2, steps,
                 {mixed.data + column, mixed.row_stride});
    }
  }
  for (int row = 0; row < kRows; ++row) {
    const float factor = 1 / totals[row];
    for (int64_t column = 0; column < job.value_depth; column += kLanes)
      StoreFloats(mixed[row] + column, LoadFloats(mixed[row] + column) * factor);
  }
}

void Attend(const WordAttention& job) {
  WithRowCount<kFloatTileRows>(job.rows, [&]<int kRows>() { AttendRows<kRows>(job); });
}

}  // namespace

void AddWordAttention(TransformerLoops& loops) {
  loops.words = {LongestRow, ColumnTops, RoundPairs, Attend};
}

OCTET_SIMD_END
