// Clipping a row of weights so that the weights within the range make up for those beyond it.
#ifndef OCTET_QUANT_ALGORITHMS_CLIPPING_H_
#define OCTET_QUANT_ALGORITHMS_CLIPPING_H_

#include <span>

namespace octet::internal {

// Moves `weights` to the point within [low, high] where the layer's output changes least, and
// returns that squared change. `inverse` is that of the inputs' covariance, row after row.
// `pressures` gets, for each weight, half of what the change would grow by for each unit that the
// weight were lowered; it is zero within the range.
double ClipWithCompensation(std::span<const float> inverse, float low, float high,
                            std::span<float> weights, std::span<float> pressures);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_CLIPPING_H_
