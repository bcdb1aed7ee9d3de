// The primitives that compute each element on its own.
#include "kernels/avx2/lanes.h"
#include "kernels/avx2/rows/row_ops.h"
#include "kernels/avx2/vector_math.h"

namespace octet::internal {
namespace {

constexpr int64_t kPrefetchBytes = 2048;

OCTET_AVX2_BEGIN

OCTET_INLINE __m256i WidenLevels(const uint8_t* levels) {
  return _mm256_cvtepu8_epi32(_mm_loadu_si64(levels));
}

// NaN and huge negative values give INT32_MIN, which packing saturates to level 0.
OCTET_INLINE __m256i RoundSteps(__m256 steps) {
  return _mm256_cvtps_epi32(_mm256_min_ps(Splat(1e6F), steps));
}

// Saturates level(index, lanes) to bytes, and stores a row of finish(bytes).
template <typename Level, typename Finish>
OCTET_INLINE void StoreLevels(uint8_t* to, int64_t width, const Level& level,
                              const Finish& finish) {
  int64_t i = 0;
  for (; i + 32 <= width; i += 32) {
    const __m256i bytes = _mm256_packus_epi16(
        _mm256_packs_epi32(level(i, AllLanes{}), level(i + 8, AllLanes{})),
        _mm256_packs_epi32(level(i + 16, AllLanes{}), level(i + 24, AllLanes{})));
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(to + i),
        _mm256_permutevar8x32_epi32(finish(bytes), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  ForEachVector(i, width, [&](int64_t column, auto lanes) {
    const __m256i wide = level(column, lanes);
    const __m256i words = _mm256_packs_epi32(wide, _mm256_permute2x128_si256(wide, wide, 1));
    const __m256i bytes = finish(_mm256_packus_epi16(words, words));
    StoreFirstBytes(to + column, _mm256_castsi256_si128(bytes), lanes);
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
        zero_point_(_mm256_set1_epi32(*zero_points_)),
        offset_(Splat(*offsets_)) {}

  __m256 scale(int64_t i, auto lanes) const {
    return kPerColumn ? LoadLanes(scales_ + i, lanes) : scale_;
  }
  __m256i zero_point(int64_t i, auto lanes) const {
    return kPerColumn ? LoadLanes(zero_points_ + i, lanes) : zero_point_;
  }
  __m256 offset(int64_t i, auto lanes) const {
    return kPerColumn ? LoadLanes(offsets_ + i, lanes) : offset_;
  }

 private:
  const float* scales_;
  const int32_t* zero_points_;
  const float* offsets_;
  __m256 scale_;
  __m256i zero_point_;
  __m256 offset_;
};

template <bool kPerColumn>
[[gnu::flatten]] void DequantizeRows(Block<const uint8_t> from, Levels levels, Block<float> to,
                                     Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const RowLevels<kPerColumn> at(levels, row);
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const __m256i level = WidenLevels(from[row] + i);
      const __m256 steps = _mm256_cvtepi32_ps(_mm256_sub_epi32(level, at.zero_point(i, lanes)));
      StoreLanes(to[row] + i, steps * at.scale(i, lanes), lanes);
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
      const __m256 value = LoadLanes(from[row] + i, lanes);
      const __m256 steps = kInverted
                               ? _mm256_fmadd_ps(value, at.scale(i, lanes), at.offset(i, lanes))
                               : value / at.scale(i, lanes) + at.offset(i, lanes);
      return _mm256_add_epi32(RoundSteps(steps), at.zero_point(i, lanes));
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
    const __m256 first_a = Splat(*a[row]);
    const __m256 first_b = Splat(*b[row]);
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const __m256 x = kVariesA ? LoadLanes(a[row] + i, lanes) : first_a;
      const __m256 y = kVariesB ? LoadLanes(b[row] + i, lanes) : first_b;
      const __m256 result = kOp == ElementwiseSpec::kAdd   ? x + y
                            : kOp == ElementwiseSpec::kSub ? x - y
                            : kOp == ElementwiseSpec::kMul ? x * y
                                                           : x / y;
      StoreLanes(to[row] + i, result, lanes);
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
  const __m256i lowest = _mm256_set1_epi8(static_cast<char>(mix.lowest));
  const __m256i highest = _mm256_set1_epi8(static_cast<char>(mix.highest));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto level = [&](int64_t i, auto lanes) {
      const __m256i steps = _mm256_sub_epi32(WidenLevels(a[row] + i), of_a.zero_point(i, lanes));
      __m256 sum =
          _mm256_fmadd_ps(_mm256_cvtepi32_ps(steps), of_a.scale(i, lanes), of_a.offset(i, lanes));
      if (kHasB)
        sum =
            _mm256_fmadd_ps(_mm256_cvtepi32_ps(WidenLevels(b[row] + i)), of_b.scale(i, lanes), sum);
      return RoundSteps(sum);
    };
    StoreLevels(to[row], extent.width, level, [&](__m256i bytes) {
      return _mm256_min_epu8(_mm256_max_epu8(bytes, lowest), highest);
    });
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
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const __m256 x = LoadLanes(from[row] + i, lanes);
      StoreLanes(to[row] + i, Activate<kKind>(x, activation.alpha, activation.beta), lanes);
    });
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
    const __m256 weight = Splat(sources[row].weight);
    const __m256 rest = Splat(1) - weight;
    float* const line = to[row];
    ForEachVector(0, extent.width, [&](int64_t i, auto lanes) {
      const __m256 near = rest * LoadLanes(first + i, lanes);
      StoreLanes(line + i, _mm256_fmadd_ps(weight, LoadLanes(second + i, lanes), near), lanes);
    });
  }
}

OCTET_AVX2_END

}  // namespace

void AddAvx2Arithmetic(RowOps& ops) {
  ops.dequantize = Dequantize;
  ops.quantize = Quantize;
  ops.combine = Combine;
  ops.mix_levels = MixLevels;
  ops.activate = ActivateBlock;
  ops.interpolate = Interpolate;
}

}  // namespace octet::internal
