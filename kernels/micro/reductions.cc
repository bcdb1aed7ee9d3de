// The primitives that reduce: over the taps of a window, or along a row.
#include <algorithm>
#include <limits>

#include "kernels/micro/micro.h"
#include "kernels/simd/vector_math.h"

OCTET_SIMD_BEGIN
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Independent chains that hide the latency of an addition.
constexpr int kChains = 4;
constexpr int64_t kChainedWidth = kChains * kLanes;

[[gnu::flatten]] void MaxLevels(const Block<const uint8_t>& from_block, Taps taps,
                                const Block<uint8_t>& to_block, Extent extent) {
  const Block<const uint8_t> from = from_block;
  const Block<uint8_t> to = to_block;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto max_at = [&](int64_t i) {
      Bytes best = {};
      for (int64_t tap = 0; tap < taps.count; ++tap)
        best = MaxOfIntegers(best, As<Bytes>(LoadInts(from[row] + tap * taps.stride + i)));
      return best;
    };
    int64_t i = 0;
    for (; i + kVectorBytes <= extent.width; i += kVectorBytes)
      StoreInts(to[row] + i, As<Ints>(max_at(i)));
    if (i < extent.width) StoreBytes(to[row] + i, max_at(i), static_cast<int>(extent.width - i));
  }
}

// to = factor * (the taps, folded into `start`)
template <typename Fold>
[[gnu::flatten]] void FoldTaps(Block<const float> from, Taps taps, float start, float factor,
                               Block<float> to, Extent extent, const Fold& fold) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto reduce = [&]<int kVectors>(int64_t i, auto lanes) {
      Floats totals[kVectors];
      OCTET_UNROLL
      for (int v = 0; v < kVectors; ++v) totals[v] = Splat(start);
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const float* const values = from[row] + tap * taps.stride + i;
        OCTET_UNROLL
        for (int v = 0; v < kVectors; ++v)
          totals[v] = fold(totals[v], LoadFloats(values + v * kLanes, lanes));
      }
      OCTET_UNROLL
      for (int v = 0; v < kVectors; ++v)
        StoreFloats(to[row] + i + v * kLanes, totals[v] * Splat(factor), lanes);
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
  Floats operator()(Floats best, Floats value) const { return Max(value, best); }
};
struct Smaller {
  Floats operator()(Floats best, Floats value) const { return Min(value, best); }
};

struct Plus {
  Floats operator()(Floats sum, Floats value) const { return sum + value; }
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
  const Ints count = SplatInt(static_cast<int32_t>(taps.count));
  const bool per_column = levels.column_stride != 0;
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t first = 0; first < extent.width; first += kPanel) {
      WrappingInts pairs = {};  // Of unsigned words, neither of which overflows.
      for (int64_t tap = 0; tap < taps.count; ++tap)
        pairs += As<WrappingInts>(WidenToWords(from[row] + tap * taps.stride + first));
      const auto words = As<Words>(pairs);
      ForEachVector(first, std::min(first + kPanel, extent.width), [&](int64_t i, auto lanes) {
        const Ints sum = i == first ? Interleave<0>(words, Words{}) : Interleave<1>(words, Words{});
        const Ints zero_point =
            per_column ? LoadInts(levels.zero_point + i, lanes) : SplatInt(*levels.zero_point);
        const Floats scale =
            per_column ? LoadFloats(levels.scale + i, lanes) : Splat(*levels.scale);
        StoreFloats(to[row] + i, ToFloats(sum - zero_point * count) * scale, lanes);
      });
    }
  }
}

// Folds term(index, lanes) over a row, and gives the result in all lanes. `start` must be neutral.
// Element i joins the partial result i % kPartials, so the order is the same at every width.
template <typename Fold, typename Term>
OCTET_INLINE Floats FoldRow(int64_t width, Floats start, const Fold& fold, const Term& term) {
  constexpr int kPartials = 32;
  constexpr int kCount = kPartials / kLanes;
  Floats chains[kCount];
  OCTET_UNROLL
  for (Floats& chain : chains) chain = start;
  int64_t i = 0;
  for (; i + kPartials <= width; i += kPartials) {
    OCTET_UNROLL
    for (int v = 0; v < kCount; ++v) chains[v] = fold(chains[v], term(i + v * kLanes, AllLanes{}));
  }
  // The chains rotate, which the folding of halves below cannot tell.
  ForEachVector(i, width, [&](int64_t column, auto lanes) {
    const Floats longer = fold(chains[0], FirstLanes(term(column, lanes), lanes, start));
    OCTET_UNROLL
    for (int v = 1; v < kCount; ++v) chains[v - 1] = chains[v];
    chains[kCount - 1] = longer;
  });
  OCTET_UNROLL
  for (int half = kCount / 2; half > 0; half /= 2) {
    OCTET_UNROLL
    for (int v = 0; v < half; ++v) chains[v] = fold(chains[v], chains[v + half]);
  }
  return FoldLanes(chains[0], fold);
}

template <typename Term>
OCTET_INLINE Floats SumOfRow(int64_t width, const Term& term) {
  return FoldRow(width, Floats{}, Plus{}, term);
}

[[gnu::flatten]] void ExtendRange(const float* values, int64_t count, float& low, float& high) {
  const auto load = [values](int64_t i, auto lanes) { return LoadFloats(values + i, lanes); };
  low = FoldRow(count, Splat(low), Smaller{}, load)[0];
  high = FoldRow(count, Splat(high), Larger{}, load)[0];
}

[[gnu::flatten]] void Normalize(const NormSpec& spec, const float* from, float* to) {
  const int64_t width = spec.width;
  const Floats count = Splat(static_cast<float>(width));
  const auto load = [from](int64_t i, auto lanes) { return LoadFloats(from + i, lanes); };
  const Floats mean = spec.subtract_mean ? SumOfRow(width, load) / count : Floats{};
  const Floats squares = SumOfRow(width, [&](int64_t i, auto lanes) {
    const Floats centered = load(i, lanes) - mean;
    return centered * centered;
  });
  const Floats factor = Splat(1) / Sqrt(squares / count + Splat(spec.epsilon));
  const float* const scale = spec.scale.data();
  const float* const shift = spec.shift.data();
  ForEachVector(0, width, [&](int64_t i, auto lanes) {
    const Floats normal = (load(i, lanes) - mean) * factor;
    StoreFloats(to + i, MulAdd(normal, LoadFloats(scale + i, lanes), LoadFloats(shift + i, lanes)),
                lanes);
  });
}

[[gnu::flatten]] void Exponentiate(const Block<const float>& from, const Block<float>& to,
                                   float* sums, Extent extent) {
  // All maxima first, so that no row waits for its own. Starting from the lowest finite value turns
  // a row of -infinity into zeros.
  const Floats lowest = Splat(std::numeric_limits<float>::lowest());
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* const scores = from[row];
    const auto load = [scores](int64_t i, auto lanes) { return LoadFloats(scores + i, lanes); };
    sums[row] = FoldRow(extent.width, lowest, Larger{}, load)[0];
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Floats top = Splat(sums[row]);
    MapRow(from[row], to[row], extent.width, [&](auto& x) {
      OCTET_STAGE(x, i, x[i] - top);
      ExpOfSmall(x);
    });
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* const powers = to[row];
    const auto load = [powers](int64_t i, auto lanes) { return LoadFloats(powers + i, lanes); };
    sums[row] = SumOfRow(extent.width, load)[0];
  }
}

[[gnu::flatten]] void SoftmaxColumns(const Block<float>& block, Extent extent) {
  const Block<float> values = block;
  ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
    Floats top = Splat(-kInfinity);
    for (int64_t row = 0; row < extent.rows; ++row)
      top = Max(LoadFloats(values[row] + i, lanes), top);
    Floats sum = Floats{};
    for (int64_t row = 0; row < extent.rows; ++row) {
      Floats power[] = {LoadFloats(values[row] + i, lanes) - top};
      ExpOfSmall(power);
      StoreFloats(values[row] + i, power[0], lanes);
      sum += power[0];
    }
    const Floats factor = Splat(1) / sum;
    for (int64_t row = 0; row < extent.rows; ++row)
      StoreFloats(values[row] + i, LoadFloats(values[row] + i, lanes) * factor, lanes);
  });
}

}  // namespace

void AddReductions(Target& target) {
  target.int8.extend_range = ExtendRange;
  RowOps& ops = target.rows;
  ops.max_levels = MaxLevels;
  ops.max_floats = MaxFloats;
  ops.sum_levels = SumLevels;
  ops.sum_floats = SumFloats;
  ops.normalize = Normalize;
  ops.exponentiate = Exponentiate;
  ops.softmax_columns = SoftmaxColumns;
}

OCTET_SIMD_END
