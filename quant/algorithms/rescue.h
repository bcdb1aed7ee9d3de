// Which layers must leave int8 when it ruins a model.
#ifndef OCTET_QUANT_ALGORITHMS_RESCUE_H_
#define OCTET_QUANT_ALGORITHMS_RESCUE_H_

#include <vector>

#include "quant/algorithms/sensitivity.h"

namespace octet::internal {

// The layers with the most noise for the time that they save, until the rest should leave
// `wanted_noise` or a tenth of the plan's `noise`. Pinned layers stay, and so does at least one.
// The least harmful come first.
std::vector<const Layer*> LayersToRescue(const QuantPlan& plan, std::vector<Sensitivity> layers,
                                         double noise, double wanted_noise);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_RESCUE_H_
