// The primitives that compute each element on its own.
#include "kernels/avx2/lanes.h"
#include "kernels/avx2/rows/row_ops.h"
#include "kernels/avx2/vector_math.h"

namespace octet::internal {
namespace {

OCTET_AVX2_BEGIN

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
      const __m256i level = _mm256_cvtepu8_epi32(_mm_loadu_si64(from[row] + i));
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
    // NaN and huge negative values convert to INT32_MIN, which packing saturates to level 0.
    const auto level = [&](int64_t i, auto lanes) {
      const __m256 value = LoadLanes(from[row] + i, lanes);
      const __m256 steps = kInverted
                               ? _mm256_fmadd_ps(value, at.scale(i, lanes), at.offset(i, lanes))
                               : value / at.scale(i, lanes) + at.offset(i, lanes);
      return _mm256_add_epi32(_mm256_cvtps_epi32(_mm256_min_ps(Splat(1e6F), steps)),
                              at.zero_point(i, lanes));
    };
    int64_t i = 0;
    for (; i + 32 <= extent.width; i += 32) {
      const __m256i bytes = _mm256_packus_epi16(
          _mm256_packs_epi32(level(i, AllLanes{}), level(i + 8, AllLanes{})),
          _mm256_packs_epi32(level(i + 16, AllLanes{}), level(i + 24, AllLanes{})));
      _mm256_storeu_si256(
          reinterpret_cast<__m256i*>(to[row] + i),
          _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
    ForEachVector(i, extent.width, [&](int64_t column, auto lanes) {
      const __m256i wide = level(column, lanes);
      const __m128i words =
          _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
      StoreFirstBytes(to[row] + column, _mm_packus_epi16(words, words), lanes);
    });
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
  ops.activate = ActivateBlock;
  ops.interpolate = Interpolate;
}

}  // namespace octet::internal
