#include "quant/weight_only/group_rounding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "graph/base/rounding.h"
#include "graph/base/vectorized.h"
#include "kernels/parallel.h"
#include "quant/algorithms/pruned.h"

namespace octet::internal {
namespace {

// One value for each of the rows that are rounded side by side.
using Lanes = std::array<float, kPanelLanes>;

// The levels of one group, less their zero point, run from `low` to `high`.
struct Grid {
  Lanes scale;
  Lanes inverse;
  Lanes low;
  Lanes high;

  float Step(int64_t lane, float weight) const {
    constexpr float kRounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.
    const float steps = weight * inverse[lane];
    return Choose(steps > high[lane], high[lane], Choose(steps > low[lane], steps, low[lane])) +
           kRounder - kRounder;
  }
};

// What the ends of a group's range are multiplied by. With 8 bits, clipping gains nothing.
constexpr std::pair<float, float> kShrinkings[] = {
    {1, 1},    {0.95F, 0.95F}, {0.9F, 0.9F}, {0.85F, 0.85F}, {0.8F, 0.8F},   {1, 0.9F},
    {0.9F, 1}, {1, 0.8F},      {0.8F, 1},    {0.95F, 0.85F}, {0.85F, 0.95F}, {1.04F, 1.04F}};

bool SuitsHalfScales(const FloatMatrix& weights, int bits) {
  float peak = 0;
  for (const float value : weights.values.values<float>()) peak = std::max(peak, std::abs(value));
  const float scale = std::ldexp(peak, 1 - bits);
  return scale >= 0x1p-13F && scale <= 0x1p14F;
}

// To float16's 11 bits, and never to zero.
float ToHalf(float scale) {
  constexpr float kLeastNormal = 0x1p-14F;
  if (scale < kLeastNormal) return std::max(std::ceil(scale * 0x1p24F), 1.0F) * 0x1p-24F;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(scale) + 0x1000) & ~uint32_t{0x1fff});
}

// Up to kPanelLanes rows of the matrix.
class PanelRounder {
 public:
  struct Job {
    const FloatMatrix& weights;
    GroupFormat format;
    std::span<const Feedback> feedback;
    std::vector<float> importance;  // Of an error in each column.
    bool half_scales;
    bool pruned;
  };

  explicit PanelRounder(const Job& job)
      : job_(job),
        weights_(job.weights.depth()),
        steps_(job.weights.depth()),
        grids_(CeilDiv(job.weights.depth(), job.format.group_size)) {}

  // Returns the sum of the squared errors.
  double Round(int64_t first_row, BlockedMatrix& matrix) {
    const int64_t count = std::min(kPanelLanes, matrix.rows() - first_row);
    for (int64_t k = 0; k < matrix.depth; ++k) {
      for (int64_t r = 0; r < kPanelLanes; ++r)
        weights_[k][r] = r < count ? job_.weights.at(first_row + r, k) : 0;
    }
    for (size_t group = 0; group < grids_.size(); ++group) grids_[group] = ChooseGrid(group);
    for (const Feedback& block : job_.feedback) RoundWith(block);
    for (int64_t k = 0; k < matrix.depth && job_.feedback.empty(); ++k) RoundColumn(k, weights_[k]);
    double noise = 0;
    for (int64_t r = 0; r < count; ++r) noise += Store(r, first_row + r, matrix);
    return noise;
  }

 private:
  const Grid& GridOf(int64_t column) const { return grids_[column / job_.format.group_size]; }

  Grid GridFor(const Lanes& least, const Lanes& most, std::pair<float, float> shrinking) const {
    const auto top = static_cast<float>((1 << job_.format.bits) - 1);
    const float middle = (top + 1) / 2;
    Grid grid;
    for (int64_t r = 0; r < kPanelLanes; ++r) {
      const float below = -least[r] * shrinking.first;
      const float above = most[r] * shrinking.second;
      float scale =
          job_.format.symmetric ? std::max(below, above) / (middle - 1) : below / top + above / top;
      scale = job_.half_scales ? ToHalf(scale) : std::max(scale, std::numeric_limits<float>::min());
      grid.scale[r] = scale;
      grid.inverse[r] = 1 / scale;
      const float zero_point = std::min(std::floor(below / scale + 0.5F), top);
      grid.low[r] = job_.format.symmetric ? 1 - middle : -zero_point;
      grid.high[r] = job_.format.symmetric ? middle - 1 : top - zero_point;
    }
    return grid;
  }

  Grid ChooseGrid(int64_t group) const {
    const int64_t first = group * job_.format.group_size;
    const int64_t last = std::min(first + job_.format.group_size, std::ssize(weights_));
    Lanes least{};
    Lanes most{};
    for (int64_t k = first; k < last; ++k) {
      for (int64_t r = 0; r < kPanelLanes; ++r) {
        least[r] = std::min(least[r], weights_[k][r]);
        most[r] = std::max(most[r], weights_[k][r]);
      }
    }
    Grid best = GridFor(least, most, kShrinkings[0]);
    if (job_.format.bits == 8) return best;
    Lanes least_cost;
    least_cost.fill(std::numeric_limits<float>::infinity());
    for (const auto& shrinking : kShrinkings) {
      const Grid grid = GridFor(least, most, shrinking);
      Lanes cost{};
      for (int64_t k = first; k < last; ++k) {
        const Lanes& column = weights_[k];
        const float importance = job_.importance[k];
#pragma omp simd
        for (int64_t r = 0; r < kPanelLanes; ++r) {
          const float error = column[r] - grid.Step(r, column[r]) * grid.scale[r];
          cost[r] += importance * error * error;
        }
      }
      for (int64_t r = 0; r < kPanelLanes; ++r) {
        if (!(cost[r] < least_cost[r])) continue;
        least_cost[r] = cost[r];
        for (Lanes Grid::* field : {&Grid::scale, &Grid::inverse, &Grid::low, &Grid::high})
          (best.*field)[r] = (grid.*field)[r];
      }
    }
    return best;
  }

  void RoundColumn(int64_t column, const Lanes& wanted) {
    const Grid& grid = GridOf(column);
    Lanes& steps = steps_[column];
#pragma omp simd
    for (int64_t r = 0; r < kPanelLanes; ++r) steps[r] = grid.Step(r, wanted[r]);
    for (int64_t r = 0; r < kPanelLanes && job_.pruned; ++r) {
      if (weights_[column][r] == 0) steps[r] = 0;
    }
  }

  void RoundWith(const Feedback& block) {
    const auto size = std::ssize(block.columns);
    std::vector<float> errors(size * kPanelLanes);
    const float* factors = block.factors.data() + block.factors.size();
    for (int64_t i = size - 1; i >= 0; --i) {
      const int64_t column = block.columns[i];
      float* error = &errors[i * kPanelLanes];
      Lanes wanted = weights_[column];
      factors -= size - 1 - i;
      AddProducts(factors, 1, error + kPanelLanes, size - 1 - i, wanted.data());
      RoundColumn(column, wanted);
      const Grid& grid = GridOf(column);
      for (int64_t r = 0; r < kPanelLanes; ++r)
        error[r] = weights_[column][r] - steps_[column][r] * grid.scale[r];
    }
  }

  double Store(int64_t lane, int64_t row, BlockedMatrix& matrix) const {
    const int64_t size = matrix.group_size();
    double noise = 0;
    for (int64_t group = 0; group < matrix.groups(); ++group) {
      const int64_t index = row * matrix.groups() + group;
      const float scale = matrix.scales.data<float>()[index] = grids_[group].scale[lane];
      int zero_point = matrix.midpoint();
      if (!job_.format.symmetric) {
        zero_point = static_cast<int>(-grids_[group].low[lane]);
        matrix.zero_points.data<uint8_t>()[index] = static_cast<uint8_t>(zero_point);
      }
      uint8_t* levels = matrix.levels.data<uint8_t>() + index * matrix.levels.shape()[2];
      for (int64_t k = group * size; k < std::min((group + 1) * size, matrix.depth); ++k) {
        SetLevel(levels, matrix.bits, k - group * size,
                 static_cast<int>(steps_[k][lane]) + zero_point);
        const double error = weights_[k][lane] - steps_[k][lane] * scale;
        noise += error * error;
      }
    }
    return noise;
  }

  const Job& job_;
  std::vector<Lanes> weights_;  // By column.
  std::vector<Lanes> steps_;
  std::vector<Grid> grids_;
};

}  // namespace

RoundedMatrix RoundInGroups(const FloatMatrix& weights, const GroupFormat& format,
                            std::span<const Feedback> feedback) {
  const std::span<const float> values = weights.values.values<float>();
  PanelRounder::Job job{weights,
                        format,
                        feedback,
                        std::vector<float>(weights.depth(), 1),
                        SuitsHalfScales(weights, format.bits),
                        !feedback.empty() && IsPruned(values)};
  // What an error costs once the later columns have made up for it.
  for (const Feedback& block : feedback) {
    for (size_t i = 0; i < block.columns.size(); ++i)
      job.importance[block.columns[i]] = static_cast<float>(block.costs[i]);
  }
  const Shape groups = {weights.rows(), CeilDiv(weights.depth(), format.group_size)};
  BlockedMatrix matrix{
      format.bits, weights.depth(),
      Tensor(DType::kUint8, {groups[0], groups[1], format.group_size * format.bits / 8}),
      Tensor(DType::kFloat32, groups), format.symmetric ? Tensor() : Tensor(DType::kUint8, groups)};
  std::vector<double> noise(CeilDiv(weights.rows(), kPanelLanes));
  ParallelFor(std::ssize(noise), 500.0 * static_cast<double>(weights.depth()),
              [&](int64_t begin, int64_t end, int) {
                PanelRounder rounder(job);
                for (int64_t i = begin; i < end; ++i)
                  noise[i] = rounder.Round(i * kPanelLanes, matrix);
              });
  double signal = 0;
  for (const double value : values) signal += value * value;
  return {std::move(matrix),
          10 * std::log10(signal / std::accumulate(noise.begin(), noise.end(), 0.0))};
}

}  // namespace octet::internal
