// Magnitude pruning.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_H_

#include <span>
#include <string_view>
#include <vector>

#include "toolkit/train/schedule.h"
#include "toolkit/train/variables.h"

namespace octet::internal {

// What is pruned together.
struct PrunePattern {
  int64_t outputs = 1;  // A block's extents.
  int64_t inputs = 1;
  int64_t keep = 0;  // If positive, N:M instead: at least this many of each `inputs` remain.
};

absl::StatusOr<PrunePattern> ParsePrunePattern(std::string_view text);

// The sparsity that a rule with an end asks for at an epoch or step; 0 before its start.
double SparsityAt(const PruneRule& rule, int64_t time);

// A bool mask that drops the smallest elements or blocks: at least the share `sparsity` of the
// weight, as far as the pattern allows.
Tensor MagnitudeMask(const Tensor& weight, int output_axis, const PrunePattern& pattern,
                     double sparsity);

class Pruner {
 public:
  // Refuses a rule that names no layer's weight, or that the run is too short for.
  static absl::StatusOr<Pruner> Create(std::span<const PruneRule> rules, const Clock& clock,
                                       Variables& variables);

  // Makes new masks for the weights whose sparsity is not yet what is due.
  void Update(const Clock& clock);

  // Float64: the sparsity of each weight's mask. It belongs in a checkpoint.
  Tensor& state() { return reached_; }

 private:
  struct Task {
    Variable* variable;
    PruneRule rule;
    PrunePattern pattern;
  };

  std::vector<Task> tasks_;
  Tensor reached_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_H_
