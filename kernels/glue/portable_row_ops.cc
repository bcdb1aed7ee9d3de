#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "graph/base/rounding.h"
#include "kernels/glue/row_ops.h"
#include "kernels/portable/float_math.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// to[row][column] = value(row, column)
template <typename T, typename Value>
void Fill(const Block<T>& to, Extent extent, Value value) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    T* const line = to[row];
    for (int64_t column = 0; column < extent.width; ++column) line[column] = value(row, column);
  }
}

template <size_t kSize>
void MoveElements(Block<const char> from, Block<char> to, Extent extent) {
  constexpr auto kBytes = static_cast<int64_t>(kSize);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const char* source = from[row * kBytes];
    char* target = to[row * kBytes];
    if (from.column_stride == 1 && to.column_stride == 1) {
      std::memcpy(target, source, extent.width * kSize);
      continue;
    }
    for (int64_t column = 0; column < extent.width; ++column) {
      std::memcpy(target + column * to.column_stride * kBytes,
                  source + column * from.column_stride * kBytes, kSize);
    }
  }
}

void Move(size_t size, const Block<const void>& from, const Block<void>& to, Extent extent) {
  const auto move = size == 1   ? MoveElements<1>
                    : size == 2 ? MoveElements<2>
                    : size == 4 ? MoveElements<4>
                                : MoveElements<8>;
  if (extent.width < std::min<int64_t>(extent.rows, 8))
    return move(from.As<const char>().Transposed(), to.As<char>().Transposed(),
                {extent.width, extent.rows});
  move(from.As<const char>(), to.As<char>(), extent);
}

void Gather(const uint8_t* from, const int64_t* offsets, const Block<uint8_t>& to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row)
    std::memcpy(to[row], from + offsets[row], extent.width);
}

void LookUp(const uint8_t* table, const Block<const uint8_t>& from, const Block<uint8_t>& to,
            Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) { return table[from[row][column]]; });
}

void Dequantize(const Block<const uint8_t>& from, const Levels& levels, const Block<float>& to,
                Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) {
    const int64_t i = row * levels.row_stride + column * levels.column_stride;
    return static_cast<float>(from[row][column] - levels.zero_point[i]) * levels.scale[i];
  });
}

void Quantize(const Block<const float>& from, const Levels& levels, const Block<uint8_t>& to,
              Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) {
    const int64_t i = row * levels.row_stride + column * levels.column_stride;
    const float value = from[row][column];
    const float steps = levels.inverted ? value * levels.scale[i] : value / levels.scale[i];
    return RoundAndSaturate(steps + levels.offset[i], levels.zero_point[i], 0, 255);
  });
}

void Combine(ElementwiseSpec::Op op, const Block<const float>& a, const Block<const float>& b,
             const Block<float>& to, Extent extent) {
  const auto apply = [&](auto function) {
    Fill(to, extent, [=](int64_t row, int64_t column) {
      return function(a[row][column * a.column_stride], b[row][column * b.column_stride]);
    });
  };
  if (op == ElementwiseSpec::kAdd) return apply(std::plus());
  if (op == ElementwiseSpec::kSub) return apply(std::minus());
  if (op == ElementwiseSpec::kMul) return apply(std::multiplies());
  apply(std::divides());
}

void MixLevels(const Block<const uint8_t>& a, const Block<const uint8_t>& b, const LevelMix& mix,
               const Block<uint8_t>& to, Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) {
    const int64_t i = mix.per_column ? column : 0;
    float level =
        static_cast<float>(a[row][column] - mix.a_zero[i]) * mix.a_factor[i] + mix.shift[i];
    if (b.data != nullptr) level += static_cast<float>(b[row][column]) * mix.b_factor[i];
    return RoundAndSaturate(level, 0, mix.lowest, mix.highest);
  });
}

void Activate(const Activation& activation, const Block<const float>& from, const Block<float>& to,
              Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row)
    ActivateFloats(activation, from[row], to[row], extent.width);
}

template <typename T>
void Max(const Block<const T>& from, Taps taps, const Block<T>& to, Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) {
    T best = std::is_integral_v<T> ? T{0} : -std::numeric_limits<T>::infinity();
    for (int64_t tap = 0; tap < taps.count; ++tap)
      best = std::max(best, from[row][column + tap * taps.stride]);
    return best;
  });
}

template <typename Total, typename T>
Total SumOfTaps(const T* first, Taps taps) {
  Total sum = 0;
  for (int64_t tap = 0; tap < taps.count; ++tap) sum += first[tap * taps.stride];
  return sum;
}

void SumLevels(const Block<const uint8_t>& from, Taps taps, const Levels& levels,
               const Block<float>& to, Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) {
    const int64_t i = column * levels.column_stride;
    const int64_t sum = SumOfTaps<int64_t>(from[row] + column, taps);
    return static_cast<float>(sum - taps.count * levels.zero_point[i]) * levels.scale[i];
  });
}

void SumFloats(const Block<const float>& from, Taps taps, float factor, const Block<float>& to,
               Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) {
    return SumOfTaps<float>(from[row] + column, taps) * factor;
  });
}

void Interpolate(const Block<const float>& from, const ResizeSpec::Source* sources,
                 const Block<float>& to, Extent extent) {
  Fill(to, extent, [=](int64_t row, int64_t column) {
    const auto [first, second, weight] = sources[row];
    return (1 - weight) * from[first][column] + weight * from[second][column];
  });
}

void Normalize(const NormSpec& spec, const float* from, float* to) {
  const auto width = static_cast<double>(spec.width);
  const double mean = spec.subtract_mean ? SumOfTaps<double>(from, {spec.width, 1}) / width : 0;
  double squares = 0;
  for (int64_t i = 0; i < spec.width; ++i) squares += (from[i] - mean) * (from[i] - mean);
  const double factor = 1 / std::sqrt(squares / width + spec.epsilon);
  for (int64_t i = 0; i < spec.width; ++i)
    to[i] = static_cast<float>((from[i] - mean) * factor) * spec.scale[i] + spec.shift[i];
}

float ExponentiateLine(const float* from, float* to, Taps line) {
  float top = -kInfinity;
  for (int64_t i = 0; i < line.count; ++i) top = std::max(top, from[i * line.stride]);
  if (top == -kInfinity) top = 0;
  for (int64_t i = 0; i < line.count; ++i)
    to[i * line.stride] = std::exp(from[i * line.stride] - top);
  return static_cast<float>(SumOfTaps<double>(to, line));
}

void Exponentiate(const Block<const float>& from, const Block<float>& to, float* sums,
                  Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row)
    sums[row] = ExponentiateLine(from[row], to[row], {extent.width, 1});
}

void SoftmaxColumns(const Block<float>& values, Extent extent) {
  for (int64_t column = 0; column < extent.width; ++column) {
    float* const first = values.data + column;
    const float sum = ExponentiateLine(first, first, {extent.rows, values.row_stride});
    for (int64_t row = 0; row < extent.rows; ++row) values[row][column] /= sum;
  }
}

void Multiply(const Block<const float>& a, const Block<const float>& b, int64_t depth,
              const Block<float>& to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t column = 0; column < extent.width; column += kPanelWidth) {
      float sums[kPanelWidth] = {};
      for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll kPanelWidth
        for (int i = 0; i < kPanelWidth; ++i) sums[i] += a[row][k] * b[k][column + i];
      }
      std::copy_n(sums, kPanelWidth, to[row] + column);
    }
  }
}

}  // namespace

const RowOps& PortableRowOps() {
  static constexpr RowOps kOps = {
      .name = "portable",
      .move = Move,
      .gather = Gather,
      .look_up = LookUp,
      .dequantize = Dequantize,
      .quantize = Quantize,
      .combine = Combine,
      .mix_levels = MixLevels,
      .activate = Activate,
      .max_levels = Max<uint8_t>,
      .max_floats = Max<float>,
      .sum_levels = SumLevels,
      .sum_floats = SumFloats,
      .interpolate = Interpolate,
      .normalize = Normalize,
      .exponentiate = Exponentiate,
      .softmax_columns = SoftmaxColumns,
      .multiply = Multiply,
  };
  return kOps;
}

}  // namespace octet::internal
