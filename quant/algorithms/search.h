// Improving a plan by what its variants do to samples that nothing was fitted to.
#ifndef OCTET_QUANT_ALGORITHMS_SEARCH_H_
#define OCTET_QUANT_ALGORITHMS_SEARCH_H_

#include <vector>

#include "quant/algorithms/sensitivity.h"

namespace octet::internal {

// Drops the algorithms that harm this model, picks the ranges of RangeMethod::kAuto, and gives
// more precision to the few layers that do most harm for least speed. Returns what it learned
// about single layers, if it had cause to look.
absl::StatusOr<std::vector<Sensitivity>> ImprovePlan(const QuantizeOptions& options, Trials& trials,
                                                     QuantPlan& plan);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_SEARCH_H_
