#include "toolkit/train/pruning/channel_reader.h"

#include <array>
#include <cmath>
#include <numeric>

#include "kernels/parallel.h"
#include "quant/team/shares.h"
#include "toolkit/train/pruning/moments.h"

namespace octet::internal {
namespace {

// The sums of the products of channels, over all taps.
Triangle OfChannels(const Triangle& sums, int64_t taps) {
  Triangle channels(sums.size() / taps);
  for (int64_t j = 0; j < channels.size(); ++j) {
    for (int64_t i = 0; i <= j; ++i) {
      for (int64_t k = 0; k < taps; ++k)
        channels.at(i, j) += sums.at(i * taps + k, j * taps + k) / static_cast<float>(taps);
    }
  }
  return channels;
}

// `weights` points to the block's first column in the first row.
void FitBlock(const PrunableLayer& layer, const Correlations& correlations, const Shape& kept,
              const Shape& gone, float* weights) {
  const std::vector<float> inverse =
      kept.empty() ? std::vector<float>() : correlations.Inverse(kept, 0);
  std::vector<float> between;
  for (const int64_t k : kept) {
    for (const int64_t g : gone) between.push_back(correlations.at(k, g));
  }
  ParallelFor(CeilDiv(layer.rows, kPanelLanes), 4.0 * static_cast<double>(inverse.size()),
              [&](int64_t panel, int64_t end, int) {
                for (; panel < end; ++panel) {
                  const int64_t count = std::min(kPanelLanes, layer.rows - panel * kPanelLanes);
                  const auto at = [&](int64_t r, int64_t column) -> float& {
                    return weights[(panel * kPanelLanes + r) * layer.columns() + column];
                  };
                  std::vector<float> lost(gone.size() * kPanelLanes);
                  for (int64_t r = 0; r < count; ++r) {
                    for (size_t i = 0; i < gone.size(); ++i)
                      lost[i * kPanelLanes + r] =
                          std::exchange(at(r, gone[i]), 0) * correlations.deviations[gone[i]];
                  }
                  std::vector<float> shared(kept.size() * kPanelLanes);
                  std::vector<float> moves(shared.size());
                  AddMatrixProduct(between, lost, shared);
                  AddMatrixProduct(inverse, shared, moves);
                  for (int64_t r = 0; r < count; ++r) {
                    for (size_t i = 0; i < kept.size(); ++i)
                      at(r, kept[i]) +=
                          moves[i * kPanelLanes + r] / correlations.deviations[kept[i]];
                  }
                }
              });
}

}  // namespace

ChannelCosts::ChannelCosts(const PrunableLayer& layer, const InputMoments& moments,
                           std::span<const float> rates)
    : length_(layer.rows * layer.taps),
      rates_(rates.begin(), rates.end()),
      squares_(layer.inputs),
      removed_(layer.inputs),
      row_costs_(layer.rows) {
  const Tensor weights = layer.ToRows(layer.weight->value);
  for (int64_t first = 0; const Triangle& sums : moments.blocks) {
    const Correlations correlations(OfChannels(sums, layer.taps), moments.patches);
    const int64_t size = correlations.matrix.size();
    blocks_.push_back({first, size, correlations.Inverse(FirstIndices(size), 0)});
    for (const float deviation : correlations.deviations) {
      for (int64_t row = 0; row < layer.rows; ++row) {
        const float gain = deviation * std::sqrt(rates[row]);
        for (int64_t k = 0; k < layer.taps; ++k)
          strengths_.push_back(
              gain * weights.data<float>()[(row * layer.inputs + first) * layer.taps + k]);
      }
      SumSquares(first++);
    }
  }
}

void ChannelCosts::SumSquares(int64_t channel) {
  // Lanes of its own make the sum the same on every CPU.
  std::array<float, 8> sums{};
  const float* values = StrengthsOf(channel).data();
  int64_t i = 0;
  for (; i + std::ssize(sums) <= length_; i += std::ssize(sums)) {
#pragma omp simd
    for (size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += values[i + lane] * values[i + lane];
  }
  for (; i < length_; ++i) sums[0] += values[i] * values[i];
  squares_[channel] = std::accumulate(sums.begin(), sums.end(), 0.0F);
}

double ChannelCosts::CostOf(int64_t channel) const {
  const Block& block = BlockOf(channel);
  return squares_[channel] / block.inverse[(channel - block.first) * (block.size + 1)];
}

void ChannelCosts::Remove(int64_t channel) {
  Block& block = blocks_[channel / blocks_[0].size];
  const float* own_inverse = &block.inverse[(channel - block.first) * block.size];
  const float pivot = own_inverse[channel - block.first];
  const float* lost = StrengthsOf(channel).data();
  const int64_t taps = length_ / std::ssize(rates_);
  for (int64_t i = 0; i < length_; ++i)
    row_costs_[i / taps] += static_cast<double>(lost[i]) * lost[i] / pivot / rates_[i / taps];
  removed_[channel] = 1;
  ParallelFor(block.size, 0.5 * static_cast<double>(length_ + block.size),
              [&](int64_t other, int64_t end, int) {
                for (; other < end; ++other) {
                  if (removed_[block.first + other] != 0) continue;
                  const float factor = own_inverse[other] / pivot;
                  const auto subtract = [factor](const float* from, float* to, int64_t count) {
#pragma omp simd
                    for (int64_t i = 0; i < count; ++i) to[i] -= factor * from[i];
                  };
                  subtract(own_inverse, &block.inverse[other * block.size], block.size);
                  subtract(lost, StrengthsOf(block.first + other).data(), length_);
                  SumSquares(block.first + other);
                }
              });
}

Tensor FitWithoutChannels(const PrunableLayer& layer, const InputMoments& moments,
                          const Units& units, const std::vector<bool>& kept) {
  Tensor weights = Clone(layer.ToRows(layer.weight->value));
  for (int64_t first = 0; const Triangle& sums : moments.blocks) {
    Shape staying;
    Shape gone;
    for (int64_t k = 0; k < sums.size(); ++k)
      (kept[units[(first + k) / layer.taps]] ? staying : gone).push_back(k);
    if (!gone.empty())
      FitBlock(layer, Correlations(sums, moments.patches), staying, gone,
               weights.data<float>() + first);
    first += sums.size();
  }
  return weights;
}

}  // namespace octet::internal
