// Which weights are pruned together, and the masks that follow from their sizes.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_PATTERNS_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_PATTERNS_H_

#include <string_view>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

struct PrunePattern {
  int64_t outputs = 1;  // A block's extents.
  int64_t inputs = 1;
  int64_t keep = 0;       // If positive, N:M instead: at least this many of each `inputs` remain.
  bool channels = false;  // Whole channels instead, which leave the graph.
};
absl::StatusOr<PrunePattern> ParsePrunePattern(std::string_view text);

// For each element, the mean magnitude of its block. Infinity marks those that the pattern keeps.
std::vector<float> BlockMagnitudes(const Tensor& weight, int output_axis,
                                   const PrunePattern& pattern);

// A bool mask that drops the smallest elements or blocks: at least the share `sparsity` of the
// weight, as far as the pattern allows.
Tensor MagnitudeMask(const Tensor& weight, int output_axis, const PrunePattern& pattern,
                     double sparsity);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_PATTERNS_H_
