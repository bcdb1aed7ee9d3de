#include "toolkit/train/pruning/sparse_fit.h"

#include <cmath>

#include "kernels/parallel.h"
#include "quant/team/shares.h"
#include "toolkit/train/pruning/moments.h"

namespace octet::internal {
namespace {

// How hard the fitted weights are drawn to the masked ones.
constexpr float kPull = 0.5;
// The mask moves in this share of the rounds.
constexpr double kMaskShare = 0.6;

}  // namespace

SparseFit::SparseFit(const PrunableLayer& layer, const InputMoments& moments,
                     const PrunePattern& pattern)
    : layer_(layer),
      pattern_(pattern),
      deviations_(layer.groups * layer.columns(), 1),
      strengths_(Clone(layer.ToRows(layer.weight->value))) {
  if (layer.weight->mask.defined()) allowed_ = layer.ToRows(layer.weight->mask);
  const int64_t columns = layer.columns();
  const int64_t group_rows = layer.rows / layer.groups;
  for (int64_t first = 0; const Triangle& sums : moments.blocks) {
    blocks_.push_back({first / columns * group_rows, first % columns, sums.size()});
    first += sums.size();
  }
  ParallelFor(std::ssize(blocks_), 1e5, [&](int64_t begin, int64_t end, int) {
    for (int64_t b = begin; b < end; ++b) {
      Block& block = blocks_[b];
      const Correlations correlations(moments.blocks[b], moments.patches);
      block.inverse = correlations.Inverse(FirstIndices(block.size), kPull);
      std::ranges::copy(correlations.deviations,
                        &deviations_[block.first_row / group_rows * columns + block.first_column]);
    }
  });
  for (int64_t row = 0; row < layer.rows; ++row) {
    for (int64_t k = 0; k < columns; ++k)
      strengths_.data<float>()[row * columns + k] *= deviations_[row / group_rows * columns + k];
  }
}

Tensor SparseFit::Merits(const Tensor& strengths, std::span<const float> rates) const {
  Tensor merits = Clone(strengths);
  float* merit = merits.data<float>();
  for (const float rate : rates) {
    const float gain = std::sqrt(rate);
    for (int64_t k = 0; k < layer_.columns(); ++k) *merit++ *= gain;
  }
  for (int64_t i = 0; i < allowed_.size(); ++i)
    merits.data<float>()[i] *= allowed_.data<bool>()[i] ? 1.0F : 0.0F;
  return merits;
}

void SparseFit::Solve(Tensor& values) const {
  const int64_t group_rows = layer_.rows / layer_.groups;
  const int64_t panels = CeilDiv(group_rows, kPanelLanes);
  const int64_t columns = layer_.columns();
  ParallelFor(std::ssize(blocks_) * panels, 4.0 * static_cast<double>(blocks_[0].inverse.size()),
              [&](int64_t task, int64_t end, int) {
                for (; task < end; ++task) {
                  const Block& block = blocks_[task / panels];
                  const int64_t first = task % panels * kPanelLanes;
                  const int64_t count = std::min(kPanelLanes, group_rows - first);
                  float* corner = values.data<float>() + (block.first_row + first) * columns +
                                  block.first_column;
                  Tensor panel(DType::kFloat32, {block.size, kPanelLanes});
                  Tensor product(DType::kFloat32, panel.shape());
                  for (int64_t r = 0; r < count; ++r) {
                    for (int64_t k = 0; k < block.size; ++k)
                      panel.data<float>()[k * kPanelLanes + r] = corner[r * columns + k];
                  }
                  AddMatrixProduct(block.inverse, panel.values<float>(), product.values<float>());
                  for (int64_t r = 0; r < count; ++r) {
                    for (int64_t k = 0; k < block.size; ++k)
                      corner[r * columns + k] = product.data<float>()[k * kPanelLanes + r];
                  }
                }
              });
}

SparseFit::Result SparseFit::Fit(double sparsity, std::span<const float> rates, int rounds) const {
  if (blocks_.empty()) rounds = 0;
  const int mask_rounds = std::max(static_cast<int>(kMaskShare * rounds), 1);
  const int64_t size = strengths_.size();
  const float* dense = strengths_.data<float>();
  // The fitted strengths, plus what the masks have cut from them so far.
  Result result{Clone(strengths_)};
  float* sums = result.weights.data<float>();
  Tensor moves = Tensor::Uninitialized(DType::kFloat32, strengths_.shape());
  for (int round = 0;; ++round) {
    if (round < mask_rounds) {
      const double left = 1 - (round + 1.0) / mask_rounds;
      result.mask = MagnitudeMask(Merits(result.weights, rates), 0, pattern_,
                                  sparsity * (1 - left * left * left));
      for (int64_t i = 0; i < allowed_.size(); ++i)
        result.mask.data<bool>()[i] &= allowed_.data<bool>()[i];
    }
    if (round == rounds) break;
    const bool* keep = result.mask.data<bool>();
    float* move = moves.data<float>();
    for (int64_t i = 0; i < size; ++i)
      move[i] = kPull * ((keep[i] ? sums[i] : -sums[i]) - dense[i]);
    Solve(moves);
    for (int64_t i = 0; i < size; ++i) sums[i] = dense[i] + move[i] + (keep[i] ? 0 : sums[i]);
  }
  const int64_t columns = layer_.columns();
  for (int64_t row = 0; row < layer_.rows; ++row) {
    const float* deviations = &deviations_[row / (layer_.rows / layer_.groups) * columns];
    for (int64_t i = row * columns; i < (row + 1) * columns; ++i)
      sums[i] = result.mask.data<bool>()[i] ? sums[i] / deviations[i - row * columns] : 0;
  }
  return result;
}

}  // namespace octet::internal
