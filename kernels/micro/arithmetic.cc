// The primitives that compute each element on its own.
#include "kernels/micro/micro.h"
#include "kernels/simd/vector_math.h"

OCTET_SIMD_BEGIN
namespace {

constexpr int64_t kPrefetchBytes = 2048;

// NaN and huge negative values give INT32_MIN, which packing saturates to level 0.
OCTET_INLINE Ints RoundSteps(Floats steps) { return Round(Min(Splat(1e6F), steps)); }

// Saturates level(index, lanes) to bytes, and stores a row of finish(bytes).
template <typename Level, typename Finish>
OCTET_INLINE void StoreLevels(uint8_t* to, int64_t width, const Level& level,
                              const Finish& finish) {
  int64_t i = 0;
  for (; i + kVectorBytes <= width; i += kVectorBytes) {
    const auto whole = [&](int vector) { return level(i + vector * kLanes, AllLanes{}); };
    StoreInts(to + i, As<Ints>(finish(Narrow(whole(0), whole(1), whole(2), whole(3)))));
  }
  ForEachVector(i, width, [&](int64_t column, auto lanes) {
    const Ints wide = level(column, lanes);
    StoreBytes(to + column, finish(Narrow(wide, wide, wide, wide)), lanes);
  });
}

// A row's quantization: in registers, unless it differs by column.
template <bool kPerColumn>
class RowLevels {
 public:
  RowLevels(const Levels& levels, int64_t row)
      : scales_(levels.scale + row * levels.row_stride),
        zero_points_(levels.zero_point + row * levels.row_stride),
        offsets_(levels.offset + row * levels.row_stride),
        scale_(Splat(*scales_)),
        zero_point_(SplatInt(*zero_points_)),
        offset_(Splat(*offsets_)) {}

  Floats scale(int64_t i, auto lanes) const {
    return kPerColumn ? LoadFloats(scales_ + i, lanes) : scale_;
  }
  Ints zero_point(int64_t i, auto lanes) const {
    return kPerColumn ? LoadInts(zero_points_ + i, lanes) : zero_point_;
  }
  Floats offset(int64_t i, auto lanes) const {
    return kPerColumn ? LoadFloats(offsets_ + i, lanes) : offset_;
  }

 private:
  const float* scales_;
  const int32_t* zero_points_;
  const float* offsets_;
  Floats scale_;
  Ints zero_point_;
  Floats offset_;
};

template <bool kPerColumn>
[[gnu::flatten]] void DequantizeRows(Block<const uint8_t> from, Levels levels, Block<float> to,
                                     Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const RowLevels<kPerColumn> at(levels, row);
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const Ints level = WidenToInts(from[row] + i);
      const Floats steps = ToFloats(level - at.zero_point(i, lanes));
      StoreFloats(to[row] + i, steps * at.scale(i, lanes), lanes);
    });
  }
}

void Dequantize(const Block<const uint8_t>& from, const Levels& levels, const Block<float>& to,
                Extent extent) {
  (levels.column_stride ? DequantizeRows<true> : DequantizeRows<false>)(from, levels, to, extent);
}

template <bool kPerColumn, bool kInverted>
[[gnu::flatten]] void QuantizeRows(Block<const float> from, Levels levels, Block<uint8_t> to,
                                   Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const RowLevels<kPerColumn> at(levels, row);
    const auto level = [&](int64_t i, auto lanes) {
      // Exact quantizers read a model's inputs, which are seldom in the cache.
      if (!kInverted) Prefetch(from[row] + i, kPrefetchBytes);
      const Floats value = LoadFloats(from[row] + i, lanes);
      const Floats steps = kInverted ? MulAdd(value, at.scale(i, lanes), at.offset(i, lanes))
                                     : value / at.scale(i, lanes) + at.offset(i, lanes);
      return RoundSteps(steps) + at.zero_point(i, lanes);
    };
    StoreLevels(to[row], extent.width, level, [](auto bytes) { return bytes; });
  }
}

void Quantize(const Block<const float>& from, const Levels& levels, const Block<uint8_t>& to,
              Extent extent) {
  if (levels.column_stride) {
    (levels.inverted ? QuantizeRows<true, true> : QuantizeRows<true, false>)(from, levels, to,
                                                                             extent);
  } else {
    (levels.inverted ? QuantizeRows<false, true> : QuantizeRows<false, false>)(from, levels, to,
                                                                               extent);
  }
}

template <ElementwiseSpec::Op kOp, bool kVariesA, bool kVariesB>
[[gnu::flatten]] void CombineRows(Block<const float> a, Block<const float> b, Block<float> to,
                                  Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Floats first_a = Splat(*a[row]);
    const Floats first_b = Splat(*b[row]);
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const Floats x = kVariesA ? LoadFloats(a[row] + i, lanes) : first_a;
      const Floats y = kVariesB ? LoadFloats(b[row] + i, lanes) : first_b;
      const Floats result = kOp == ElementwiseSpec::kAdd   ? x + y
                            : kOp == ElementwiseSpec::kSub ? x - y
                            : kOp == ElementwiseSpec::kMul ? x * y
                                                           : x / y;
      StoreFloats(to[row] + i, result, lanes);
    });
  }
}

template <ElementwiseSpec::Op kOp>
void CombineWith(const Block<const float>& a, const Block<const float>& b, const Block<float>& to,
                 Extent extent) {
  if (a.column_stride && b.column_stride) return CombineRows<kOp, true, true>(a, b, to, extent);
  if (a.column_stride) return CombineRows<kOp, true, false>(a, b, to, extent);
  if (b.column_stride) return CombineRows<kOp, false, true>(a, b, to, extent);
  PortableRowOps().combine(kOp, a, b, to, extent);
}

void Combine(ElementwiseSpec::Op op, const Block<const float>& a, const Block<const float>& b,
             const Block<float>& to, Extent extent) {
  if (op == ElementwiseSpec::kAdd) return CombineWith<ElementwiseSpec::kAdd>(a, b, to, extent);
  if (op == ElementwiseSpec::kSub) return CombineWith<ElementwiseSpec::kSub>(a, b, to, extent);
  if (op == ElementwiseSpec::kMul) return CombineWith<ElementwiseSpec::kMul>(a, b, to, extent);
  CombineWith<ElementwiseSpec::kDiv>(a, b, to, extent);
}

template <bool kPerColumn, bool kHasB>
[[gnu::flatten]] void MixRows(Block<const uint8_t> a, Block<const uint8_t> b, LevelMix mix,
                              Block<uint8_t> to, Extent extent) {
  const RowLevels<kPerColumn> of_a({mix.a_factor, mix.a_zero, mix.shift}, 0);
  const RowLevels<kPerColumn> of_b({mix.b_factor, mix.a_zero, mix.shift}, 0);
  const Bytes lowest = mix.lowest - Bytes{};
  const Bytes highest = mix.highest - Bytes{};
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto level = [&](int64_t i, auto lanes) {
      const Ints steps = WidenToInts(a[row] + i) - of_a.zero_point(i, lanes);
      Floats sum = MulAdd(ToFloats(steps), of_a.scale(i, lanes), of_a.offset(i, lanes));
      if (kHasB) sum = MulAdd(ToFloats(WidenToInts(b[row] + i)), of_b.scale(i, lanes), sum);
      return RoundSteps(sum);
    };
    StoreLevels(to[row], extent.width, level,
                [&](Bytes bytes) { return MinOfIntegers(MaxOfIntegers(bytes, lowest), highest); });
  }
}

void MixLevels(const Block<const uint8_t>& a, const Block<const uint8_t>& b, const LevelMix& mix,
               const Block<uint8_t>& to, Extent extent) {
  if (b.data != nullptr) {
    (mix.per_column ? MixRows<true, true> : MixRows<false, true>)(a, b, mix, to, extent);
  } else {
    (mix.per_column ? MixRows<true, false> : MixRows<false, false>)(a, b, mix, to, extent);
  }
}

template <Activation::Kind kKind>
[[gnu::flatten]] void ActivateRows(Activation activation, Block<const float> from, Block<float> to,
                                   Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    MapRow(from[row], to[row], extent.width,
           [&](auto& x) { Activate<kKind>(x, activation.alpha, activation.beta); });
  }
}

void ActivateBlock(const Activation& activation, const Block<const float>& from,
                   const Block<float>& to, Extent extent) {
  WithKind(activation.kind,
           [&]<Activation::Kind kKind>() { ActivateRows<kKind>(activation, from, to, extent); });
}

[[gnu::flatten]] void Interpolate(const Block<const float>& from, const ResizeSpec::Source* sources,
                                  const Block<float>& to, Extent extent) {
  if (extent.width <= 2) return PortableRowOps().interpolate(from, sources, to, extent);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* const first = from[sources[row].first];
    const float* const second = from[sources[row].second];
    const Floats weight = Splat(sources[row].weight);
    const Floats rest = Splat(1) - weight;
    float* const line = to[row];
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const Floats near = rest * LoadFloats(first + i, lanes);
      StoreFloats(line + i, MulAdd(weight, LoadFloats(second + i, lanes), near), lanes);
    });
  }
}

}  // namespace

void AddArithmetic(RowOps& ops) {
  ops.dequantize = Dequantize;
  ops.quantize = Quantize;
  ops.combine = Combine;
  ops.mix_levels = MixLevels;
  ops.activate = ActivateBlock;
  ops.interpolate = Interpolate;
}

OCTET_SIMD_END
