// The quantizer of a site, with its channels scaled where that lowers the error.
//
// One mechanism gives per-channel ranges for depthwise inputs, cross-layer equalization and
// SmoothQuant. Channel c is multiplied by weight[c]^(1 - strength) / range[c]^strength, and may be
// centred; the readers' weights undo that. The strength is the one that leaves the least rounding
// noise, of activations and weights together, in the readers' outputs. Where the weights cause
// much of it, refine.h then fits each multiplier by itself.
#ifndef OCTET_QUANT_ALGORITHMS_BALANCE_H_
#define OCTET_QUANT_ALGORITHMS_BALANCE_H_

#include "quant/algorithms/ranges.h"
#include "quant/qdq/insertion.h"

namespace octet::internal {

Quantizer ChooseQuantizer(const Site& site, const QuantPlan& plan, RangeCache& ranges);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_BALANCE_H_
