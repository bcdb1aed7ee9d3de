// When each weight is pruned, and how far.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_PRUNER_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_PRUNER_H_

#include <span>
#include <vector>

#include "quant/calibration/samples.h"
#include "toolkit/train/pruning/layers.h"
#include "toolkit/train/pruning/patterns.h"
#include "toolkit/train/schedule.h"

namespace octet::internal {

// The sparsity that a rule with an end asks for at an epoch or step; 0 before its start.
double SparsityAt(const PruneRule& rule, int64_t time);

// The rule with the pattern "channels", if there is one.
const PruneRule* FindChannelRule(std::span<const PruneRule> rules);

// For the other patterns.
class Pruner {
 public:
  // Refuses a rule that names no layer's weight, or that the run is too short for. `graph` is what
  // TakeVariables left, and gets the biases that compensation needs. Both must outlive the pruner.
  static absl::StatusOr<Pruner> Create(std::span<const PruneRule> rules, const Clock& clock,
                                       Graph& graph, Variables& variables);

  // Whether all weights reach their target before the first step, and can be compared from there.
  bool prunes_at_once() const;
  // Makes new masks for the weights whose sparsity is not yet what is due. Compensation fits the
  // others to `data`.
  absl::Status Update(const Clock& clock, const Dataset& data, const Workspace& workspace);

  // Float64: the sparsity that was due at each weight's last mask. It belongs in a checkpoint.
  Tensor& state() { return reached_; }

 private:
  struct Task {
    PrunableLayer layer;
    PruneRule rule;
    PrunePattern pattern;
    size_t goal;  // Neighbours with the same number share their sparsity out.
  };

  const Graph* graph_ = nullptr;
  Variables* variables_ = nullptr;
  std::vector<Task> tasks_;
  Tensor reached_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_PRUNER_H_
