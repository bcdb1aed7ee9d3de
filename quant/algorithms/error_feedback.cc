#include "quant/algorithms/error_feedback.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/parallel.h"
#include "quant/algorithms/clipping.h"
#include "quant/algorithms/pruned.h"

namespace octet::internal {
namespace {

// Up to kPanelLanes rows, rounded side by side.
struct Panel {
  int64_t first_row;
  int64_t count;
  std::array<float, kPanelLanes> scales{};
  std::array<double, kPanelLanes> noise{};  // In each row's output; only with clipping.
  std::vector<float> levels;                // [column, row], less the zero points.
  std::vector<uint8_t> pruned;  // [column, row]: these stay zero. Empty for dense weights.
};

// Brings the block's weights into the grid's range. Returns their pressures as [position, row].
std::vector<float> ClipBlock(const Feedback& block, const WeightGrid& grid, Panel& panel) {
  const size_t size = block.columns.size();
  std::vector<float> pressures(size * kPanelLanes);
  std::vector<float> weights(size);
  std::vector<float> of_row(size);
  for (int64_t r = 0; r < panel.count; ++r) {
    const auto zero_point = static_cast<float>(grid.zero_points[panel.first_row + r]);
    for (size_t i = 0; i < size; ++i) weights[i] = panel.levels[block.columns[i] * kPanelLanes + r];
    const double cost = ClipWithCompensation(block.inverse, grid.low - zero_point,
                                             grid.high - zero_point, weights, of_row);
    panel.noise[r] += block.energy * cost;
    for (size_t i = 0; i < size; ++i) {
      panel.levels[block.columns[i] * kPanelLanes + r] = weights[i];
      pressures[i * kPanelLanes + r] = of_row[i];
    }
  }
  return pressures;
}

// A weight under pressure would rather stay at the end of the range: leaving it undoes what the
// others made up for. `pressures` is empty without clipping.
void RoundBlock(const Feedback& block, std::span<const float> pressures, BoundedRounder& rounder,
                Panel& panel) {
  const auto size = static_cast<int64_t>(block.columns.size());
  std::vector<float> errors(size * kPanelLanes);
  std::array<float, kPanelLanes> wanted{};
  const float* factors = block.factors.data() + block.factors.size();
  for (int64_t i = size - 1; i >= 0; --i) {
    float* steps = &panel.levels[block.columns[i] * kPanelLanes];
    float* error = &errors[i * kPanelLanes];
    std::copy_n(steps, kPanelLanes, error);
    factors -= size - 1 - i;
    AddProducts(factors, 1, error + kPanelLanes, size - 1 - i, steps);
    std::copy_n(steps, kPanelLanes, wanted.begin());
    for (int64_t r = 0; r < kPanelLanes && !pressures.empty(); ++r)
      steps[r] += pressures[i * kPanelLanes + r] / static_cast<float>(block.costs[i]);
    for (int64_t r = 0; r < kPanelLanes && !panel.pruned.empty(); ++r) {
      if (panel.pruned[block.columns[i] * kPanelLanes + r] != 0) steps[r] = 0;
    }
    rounder.Round(block.columns[i], steps);
    for (int64_t r = 0; r < kPanelLanes; ++r) error[r] -= steps[r];
    for (int64_t r = 0; r < kPanelLanes && !pressures.empty(); ++r) {
      const double miss = wanted[r] - steps[r];
      panel.noise[r] += block.energy * (block.costs[i] * miss * miss +
                                        2 * pressures[i * kPanelLanes + r] * error[r]);
    }
  }
}

Panel RoundPanel(const WeightMatrix& matrix, bool is_pruned, const WeightGrid& grid,
                 const std::vector<Feedback>& blocks, int64_t first_row, float scale_factor,
                 BoundedRounder& rounder) {
  Panel panel{.first_row = first_row,
              .count = std::min(kPanelLanes, matrix.rows - first_row),
              .levels = std::vector<float>(matrix.columns * kPanelLanes)};
  for (int64_t r = 0; r < panel.count; ++r) {
    const std::span<const float> row = matrix.row(first_row + r);
    panel.scales[r] = grid.scales[first_row + r] * scale_factor;
    const float inverse = 1 / panel.scales[r];
    for (int64_t k = 0; k < matrix.columns; ++k)
      panel.levels[k * kPanelLanes + r] = row[k] * inverse;
  }
  if (is_pruned) {
    panel.pruned.resize(panel.levels.size());
    std::ranges::transform(panel.levels, panel.pruned.begin(),
                           [](float step) { return step == 0; });
  }
  rounder.Start(first_row, panel.count);
  for (const Feedback& block : blocks) {
    RoundBlock(block, block.inverse.empty() ? std::vector<float>{} : ClipBlock(block, grid, panel),
               rounder, panel);
  }
  for (int64_t r = 0; r < panel.count; ++r)
    panel.noise[r] *= static_cast<double>(panel.scales[r]) * panel.scales[r];
  return panel;
}

void TakeBetterRows(const Panel& other, Panel& best) {
  for (int64_t r = 0; r < kPanelLanes; ++r) {
    if (!(other.noise[r] < best.noise[r])) continue;
    best.noise[r] = other.noise[r];
    best.scales[r] = other.scales[r];
    for (size_t at = r; at < best.levels.size(); at += kPanelLanes)
      best.levels[at] = other.levels[at];
  }
}

void Store(const Panel& panel, const WeightMatrix& matrix, WeightGrid& grid,
           std::vector<int8_t>& levels) {
  const int64_t first_row = panel.first_row;
  for (int64_t r = 0; r < panel.count; ++r) {
    grid.scales[first_row + r] = panel.scales[r];
    int8_t* row = &levels[(first_row + r) * matrix.columns];
    const int32_t zero_point = grid.zero_points[first_row + r];
    for (int64_t k = 0; k < matrix.columns; ++k)
      row[k] =
          static_cast<int8_t>(static_cast<int32_t>(panel.levels[k * kPanelLanes + r]) + zero_point);
  }
}

}  // namespace

Feedback PrepareFeedback(const Triangle& products, int64_t first, const InputMoments& moments,
                         std::span<const float> gains, bool with_inverse) {
  const int64_t size = products.size();
  const auto gain = [&](int64_t i) { return gains.empty() ? 1.0 : gains[first + i]; };
  std::vector<double> energies(size);
  for (int64_t i = 0; i < size; ++i) energies[i] = products.at(i, i) * gain(i) * gain(i);
  const double mean_energy = std::accumulate(energies.begin(), energies.end(), 0.0) / size;
  Feedback feedback{std::vector<int64_t>(size), std::vector<float>(size * (size - 1) / 2),
                    std::vector<double>(size, 1)};
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  const bool usable = mean_energy > 0 && std::isfinite(mean_energy);
  if (usable) std::ranges::stable_sort(order, {}, [&](int64_t i) { return energies[i]; });
  for (int64_t i = 0; i < size; ++i) feedback.columns[i] = first + order[i];
  if (!usable) return feedback;

  // The fewer the patches, the more of the measured correlation is chance. That holds most between
  // channels, and the more so the more seldom they fire.
  const double scarcity = static_cast<double>(size) / moments.patches;
  const double damping = 0.005 + 0.1 * scarcity;
  const double trust_between_channels =
      1 / (1 + 0.5 * scarcity / std::max(moments.nonzero_share, 0.05));
  std::vector<int64_t> channels(size);
  for (int64_t i = 0; i < size; ++i) channels[i] = feedback.columns[i] / moments.taps;
  Triangle root(size);
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t i = 0; i < j; ++i) {
      const auto [a, b] = std::minmax(order[i], order[j]);
      const double trust = channels[i] == channels[j] ? 1 : trust_between_channels;
      root.at(i, j) = trust * products.at(a, b) * gain(a) * gain(b) / mean_energy;
    }
    root.at(j, j) = (1 + damping) * energies[order[j]] / mean_energy + damping / 4;
  }
  if (!root.Factorize()) return feedback;
  auto factor = feedback.factors.begin();
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = i + 1; j < size; ++j) *factor++ = root.at(i, j) / root.at(i, i);
    feedback.costs[i] = root.at(i, i) * root.at(i, i);
  }
  feedback.energy = mean_energy;
  if (with_inverse) feedback.inverse = root.Inverse();
  return feedback;
}

bool WorthFittingScales(const TensorPlan& settings) {
  constexpr int kMostBits = 5;
  return settings.bits <= kMostBits && settings.method == RangeMethod::kAuto &&
         settings.granularity == Granularity::kPerChannel;
}

std::vector<int8_t> RoundWithFeedback(const WeightMatrix& matrix, const InputMoments& moments,
                                      std::span<const float> column_gains, bool fit_scales,
                                      WeightGrid& grid) {
  static constexpr float kOtherScales[] = {1.08F, 0.92F, 0.84F, 0.76F, 0.68F};
  const auto other_scales = std::span(kOtherScales).first(fit_scales ? std::size(kOtherScales) : 0);
  std::vector<Feedback> blocks(moments.blocks.size());
  const int64_t block_size = moments.blocks.front().size();
  ParallelFor(blocks.size(), 5.0 * block_size * block_size, [&](int64_t begin, int64_t end, int) {
    for (int64_t b = begin; b < end; ++b)
      blocks[b] =
          PrepareFeedback(moments.blocks[b], b * block_size, moments, column_gains, fit_scales);
  });
  const bool is_pruned = IsPruned(matrix.values);
  std::vector<int8_t> levels(matrix.values.size());
  ParallelFor(
      CeilDiv(matrix.rows, kPanelLanes), 2.0 * matrix.columns * block_size,
      [&](int64_t begin, int64_t end, int) {
        BoundedRounder rounder(grid, matrix.columns);
        for (int64_t row = begin * kPanelLanes; row < end * kPanelLanes; row += kPanelLanes) {
          Panel best = RoundPanel(matrix, is_pruned, grid, blocks, row, 1, rounder);
          for (const float factor : other_scales)
            TakeBetterRows(RoundPanel(matrix, is_pruned, grid, blocks, row, factor, rounder), best);
          Store(best, matrix, grid, levels);
        }
      });
  return levels;
}

}  // namespace octet::internal
