// Zeroing the weights that the outputs miss least, and making up for them.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_COMPENSATED_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_COMPENSATED_H_

#include "toolkit/train/pruning/harm.h"
#include "toolkit/train/pruning/patterns.h"

namespace octet::internal {

// Layers that reach a sparsity together, each with the share that it can bear.
struct SparsityGoal {
  std::vector<PrunableLayer> layers;
  PrunePattern pattern;
  double sparsity = 0;
};

// Sets the layers' weights, masks and biases.
absl::Status PruneWithCompensation(const PruneSubject& subject,
                                   std::span<const SparsityGoal> goals);

// The sparsity of each layer, given the ascending merits of its weights. Those of least merit go,
// but no layer loses nearly all. If it can be, a layer stays dense or is one that IsPruned.
std::vector<double> ShareSparsity(std::span<const std::vector<float>> merits, double sparsity);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_COMPENSATED_H_
