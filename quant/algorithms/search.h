// Improving a plan by what its variants do to samples that nothing was fitted to.
#ifndef OCTET_QUANT_ALGORITHMS_SEARCH_H_
#define OCTET_QUANT_ALGORITHMS_SEARCH_H_

#include <vector>

#include "quant/algorithms/sensitivity.h"

namespace octet::internal {

struct SearchResult {
  double noise_ratio = 0;           // Of the improved plan.
  std::vector<Sensitivity> layers;  // Empty unless it had cause and time to look at single ones.
};

// Drops the algorithms that harm this model, picks the ranges of RangeMethod::kAuto, and gives
// more precision to the few layers that do most harm for least speed.
absl::StatusOr<SearchResult> ImprovePlan(const QuantSettings& settings, Trials& trials,
                                         QuantPlan& plan);

// If 8 bits ruin the model, keeps the layers at fault in float, however large they are. The samples
// may be those that the plan was fitted to.
absl::StatusOr<SearchResult> RescuePlan(const QuantSettings& settings, Trials& trials,
                                        QuantPlan& plan);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_SEARCH_H_
