// Sparse weights that give nearly the outputs of dense ones.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_SPARSE_FIT_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_SPARSE_FIT_H_

#include "quant/algorithms/moments.h"
#include "toolkit/train/pruning/layers.h"
#include "toolkit/train/pruning/patterns.h"

namespace octet::internal {

// It minimizes the error of the layer's outputs by alternating directions (ADMM): one step zeroes
// the least weights, and the next lets the others make up for them. The mask settles meanwhile.
// The results are the same on every CPU. All tensors are the layer's rows.
class SparseFit {
 public:
  SparseFit(const PrunableLayer& layer, const InputMoments& moments, const PrunePattern& pattern);

  // Each weight times the deviation of its input. A square is the cost of dropping it alone.
  const Tensor& strengths() const { return strengths_; }
  // The strengths, times the root of their rows' `rates`.
  Tensor Merits(const Tensor& strengths, std::span<const float> rates) const;

  struct Result {
    Tensor weights;
    Tensor mask;
  };
  // Weights that the layer's mask has dropped stay zero.
  Result Fit(double sparsity, std::span<const float> rates, int rounds) const;

 private:
  struct Block {
    int64_t first_row;
    int64_t first_column;
    int64_t size;
    std::vector<float> inverse;
  };

  // Multiplies each row of `values` by the inverses.
  void Solve(Tensor& values) const;

  const PrunableLayer& layer_;
  PrunePattern pattern_;
  std::vector<float> deviations_;  // [group, column]
  std::vector<Block> blocks_;
  Tensor strengths_;
  Tensor allowed_;  // Undefined if the layer has no mask.
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_SPARSE_FIT_H_
