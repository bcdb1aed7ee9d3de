#include "quant/qdq/weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "graph/base/rounding.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// Far enough above the subnormals that a product with an activation scale is not one.
constexpr float kLeastScale = 1e-18F;

// Calls `move(index in the tensor, index in the matrix)` for each weight, in cache-sized tiles.
template <typename Move>
void ForEachWeight(const Shape& shape, int axis, const Move& move) {
  constexpr int64_t kTile = 32;
  const int64_t outer = Product(shape, 0, axis);
  const int64_t rows = shape[axis];
  const int64_t inner = Product(shape, axis + 1);
  for (int64_t first = 0; first < outer; first += kTile) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t o = first; o < std::min(first + kTile, outer); ++o) {
        for (int64_t i = 0; i < inner; ++i)
          move((o * rows + row) * inner + i, (row * outer + o) * inner + i);
      }
    }
  }
}

// A weight, or the sum of a group's weights of one sign, and the most levels that it may take.
struct Load {
  float magnitude;
  float levels;
};

// Returns the least scale at which nothing is clipped, and appends the loads that would be clipped
// at `reach` times that scale.
float FindLoads(std::span<const float> row, const WeightGrid& grid, float reach,
                std::vector<Load>& loads) {
  float scale = 0;
  const auto add = [&](float magnitude, float levels) {
    if (magnitude <= reach * scale * levels) return;
    scale = std::max(scale, magnitude / levels);
    loads.push_back({magnitude, levels});
  };
  for (const WeightGroup& group : grid.groups) {
    float positive = 0;
    float negative = 0;
    for (const int32_t column : group) {
      positive += std::max(row[column], 0.0F);
      negative -= std::min(row[column], 0.0F);
    }
    // Rounding adds up to half a level for each member.
    add(std::max(positive, negative), kSafeWeightSum - group.size() / 2.0F);
  }
  const float limits[] = {static_cast<float>(grid.high), static_cast<float>(-grid.low)};
  for (const float weight : row) add(std::abs(weight), limits[weight < 0]);
  return scale;
}

// Trades the rounding error of `count` weights against clipping the few largest loads.
float ShrinkScale(float full_scale, float reach, std::vector<Load>& loads, double count) {
  constexpr int kSteps = 24;
  constexpr double kClippingWeight = 2;
  std::erase_if(
      loads, [&](const Load& load) { return load.magnitude <= reach * full_scale * load.levels; });
  float best = full_scale;
  double least = std::numeric_limits<double>::infinity();
  for (int step = 0; step < kSteps; ++step) {
    const float scale = full_scale * (1 - (1 - reach) * step / kSteps);
    double error = count * scale * scale / 12;
    for (const Load& load : loads) {
      const double excess = std::max(load.magnitude - scale * load.levels, 0.0F);
      error += kClippingWeight * excess * excess;
    }
    if (error >= least) break;
    least = error;
    best = scale;
  }
  return best;
}

float SymmetricScale(const WeightMatrix& matrix, int64_t first, int64_t count,
                     const TensorPlan& settings, const WeightGrid& grid) {
  const float reach = settings.method == RangeMethod::kMinMax ? 1
                      : settings.bits > 5                     ? 0.6F
                                                              : 0.25F;
  std::vector<Load> loads;
  float scale = 0;
  for (int64_t row = first; row < first + count; ++row)
    scale = std::max(scale, FindLoads(matrix.row(row), grid, reach, loads));
  return reach == 1 ? scale
                    : ShrinkScale(scale, reach, loads, static_cast<double>(count * matrix.columns));
}

}  // namespace

WeightMatrix::WeightMatrix(const Tensor& tensor, int axis)
    : rows(tensor.shape()[axis]), columns(tensor.size() / rows), values(tensor.size()) {
  const auto* source = tensor.data<float>();
  ForEachWeight(tensor.shape(), axis, [&](int64_t from, int64_t to) { values[to] = source[from]; });
}

int OutputAxis(const Layer& layer) {
  if (layer.kind == Layer::kLinear) return layer.node().op.Int("transB") != 0 ? 0 : 1;
  return layer.kind == Layer::kConv || layer.kind == Layer::kEmbedding ? 0 : 1;
}

WeightGrid EmptyGrid(const TensorPlan& settings, std::vector<WeightGroup> groups) {
  const bool symmetric = settings.scheme == Scheme::kSymmetric;
  // The bound is on the stored levels, which a zero point moves. With 7 bits all pairs are safe.
  const int bits = symmetric || groups.empty() ? settings.bits : std::min(settings.bits, 7);
  WeightGrid grid{.low = std::max(-(1 << (bits - 1)), symmetric ? -127 : -128),
                  .high = (1 << (bits - 1)) - 1};
  if (symmetric) grid.groups = std::move(groups);
  return grid;
}

WeightGrid ChooseGrid(const WeightMatrix& matrix, const TensorPlan& settings,
                      std::vector<WeightGroup> groups, std::span<const float> least_scales) {
  const bool symmetric = settings.scheme == Scheme::kSymmetric;
  WeightGrid grid = EmptyGrid(settings, std::move(groups));
  grid.scales.resize(matrix.rows);
  grid.zero_points.resize(matrix.rows);
  const int64_t count = settings.granularity == Granularity::kPerChannel ? 1 : matrix.rows;
  ParallelFor(
      matrix.rows / count, 3.0 * count * matrix.columns, [&](int64_t begin, int64_t end, int) {
        for (int64_t first = begin * count; first < end * count; first += count) {
          float scale =
              least_scales.empty() ? 0 : std::ranges::max(least_scales.subspan(first, count));
          scale = std::clamp(scale, kLeastScale, std::numeric_limits<float>::max());
          int32_t zero_point = 0;
          if (symmetric) {
            scale = std::max(scale, SymmetricScale(matrix, first, count, settings, grid));
          } else {
            const auto [min, max] = std::ranges::minmax(
                std::span(matrix.values).subspan(first * matrix.columns, count * matrix.columns));
            const float levels = grid.high - grid.low;
            scale = std::max(scale, std::max(max, 0.0F) / levels - std::min(min, 0.0F) / levels);
            zero_point = RoundAndSaturate(-min / scale, grid.low, grid.low, grid.high);
          }
          std::fill_n(&grid.scales[first], count, scale);
          std::fill_n(&grid.zero_points[first], count, zero_point);
        }
      });
  return grid;
}

BoundedRounder::BoundedRounder(const WeightGrid& grid, int64_t columns)
    : grid_(grid), groups_of_column_(columns) {
  for (size_t group = 0; group < grid.groups.size(); ++group) {
    for (const int32_t column : grid.groups[group]) groups_of_column_[column].push_back(group);
  }
}

void BoundedRounder::Start(int64_t first, int64_t count) {
  lowest_.clear();
  highest_.clear();
  for (const int32_t zero_point : std::span(grid_.zero_points).subspan(first, count)) {
    lowest_.push_back(grid_.low - zero_point);
    highest_.push_back(grid_.high - zero_point);
  }
  room_.assign(grid_.groups.size() * 2 * count, kSafeWeightSum);
}

void BoundedRounder::Round(int64_t column, float* steps) {
  // Adding this and taking it away again rounds a small float to a whole number.
  constexpr float kRounder = 12582912;
  const size_t count = lowest_.size();
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    const float raised = steps[i] > lowest_[i] ? steps[i] : lowest_[i];
    steps[i] = ((raised < highest_[i] ? raised : highest_[i]) + kRounder) - kRounder;
  }
  for (const int32_t group : groups_of_column_[column]) {
    const float* room = &room_[group * 2 * count];
#pragma omp simd
    for (size_t i = 0; i < count; ++i) {
      const float raised = steps[i] > -room[i] ? steps[i] : -room[i];
      steps[i] = raised < room[count + i] ? raised : room[count + i];
    }
  }
  for (const int32_t group : groups_of_column_[column]) {
    float* room = &room_[group * 2 * count];
#pragma omp simd
    for (size_t i = 0; i < count; ++i) {
      const float size = std::abs(steps[i]);
      room[i] -= (size - steps[i]) / 2;
      room[count + i] -= (size + steps[i]) / 2;
    }
  }
}

std::vector<int8_t> RoundToNearest(const WeightMatrix& matrix, const WeightGrid& grid) {
  constexpr int64_t kRowsAtOnce = 8;
  std::vector<int8_t> levels(matrix.values.size());
  ParallelFor(CeilDiv(matrix.rows, kRowsAtOnce), 3.0 * kRowsAtOnce * matrix.columns,
              [&](int64_t begin, int64_t end, int) {
                BoundedRounder rounder(grid, matrix.columns);
                float steps[kRowsAtOnce];
                for (int64_t first = begin * kRowsAtOnce;
                     first < std::min(end * kRowsAtOnce, matrix.rows); first += kRowsAtOnce) {
                  const int64_t count = std::min(kRowsAtOnce, matrix.rows - first);
                  rounder.Start(first, count);
                  for (int64_t column = 0; column < matrix.columns; ++column) {
                    const int64_t at = first * matrix.columns + column;
                    for (int64_t i = 0; i < count; ++i)
                      steps[i] = matrix.values[at + i * matrix.columns] / grid.scales[first + i];
                    rounder.Round(column, steps);
                    for (int64_t i = 0; i < count; ++i)
                      levels[at + i * matrix.columns] = static_cast<int8_t>(
                          static_cast<int32_t>(steps[i]) + grid.zero_points[first + i]);
                  }
                }
              });
  return levels;
}

Tensor LevelsToTensor(std::span<const int8_t> levels, const Shape& shape, int axis, DType dtype) {
  Tensor tensor = Tensor::Uninitialized(dtype, shape);
  auto* bytes = tensor.data<uint8_t>();
  const int offset = dtype == DType::kUint8 ? 128 : 0;
  ForEachWeight(shape, axis, [&](int64_t to, int64_t from) {
    bytes[to] = static_cast<uint8_t>(levels[from] + offset);
  });
  return tensor;
}

}  // namespace octet::internal
