// A layer's int8 weights and its bias.
#ifndef OCTET_QUANT_ALGORITHMS_FREEZE_H_
#define OCTET_QUANT_ALGORITHMS_FREEZE_H_

#include "quant/algorithms/moments.h"
#include "quant/qdq/insertion.h"

namespace octet::internal {

struct FreezeResult {
  FrozenLayer frozen;
  double weight_sqnr_db = 0;
};

// Applies the scaling, rounds the weights within the plan's bound, and corrects the bias for the
// mean error that this leaves. Without `moments`, weights are rounded to nearest. The scales
// and zero points of `trained`, if it is given, take the place of chosen ones.
FreezeResult FreezeLayer(const Layer& layer, const FloatModel& model, const QuantPlan& plan,
                         const LayerScaling& scaling, const InputMoments* moments,
                         const FrozenTensor* trained = nullptr);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_FREEZE_H_
