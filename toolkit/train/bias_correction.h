// Carries calibration's correction of a layer's bias into training. Calibration rounds the weights
// on the assumption that the bias makes up for their mean error.
#ifndef OCTET_TOOLKIT_TRAIN_BIAS_CORRECTION_H_
#define OCTET_TOOLKIT_TRAIN_BIAS_CORRECTION_H_

#include <vector>

#include "graph/ir/builder.h"
#include "quant/qdq/insertion.h"
#include "toolkit/train/variables.h"

namespace octet::internal {

float OutputMultiplier(const LayerScaling& scaling, size_t channel);
// What the shifts of the input add to each output channel, through the rounded weights.
std::vector<double> ResponseToShifts(const LayerGeometry& geometry, int output_axis,
                                     const std::vector<float>& shifts, const FrozenTensor& weights);

// What each output channel of the float layer needs added, once it has the weights of `frozen`, to
// compute what `frozen` does.
std::vector<float> BiasCorrection(const Layer& layer, const LayerScaling& scaling,
                                  const FrozenLayer& frozen);

// Puts the correction into the running mean of `norm`, which may be null, or into the layer's bias.
// False if neither is the layer's own to change.
bool AbsorbCorrection(const std::vector<float>& correction, const Layer& layer, const Node* norm,
                      Variables& variables);

// A correction that no variable could absorb, and that therefore stays as it is.
class FixedCorrection {
 public:
  FixedCorrection(const std::vector<float>& correction, const Layer& layer);

  // Appends the layer's node, and the addition of the correction to its output.
  void Append(Node layer, GraphBuilder& builder) const;
  std::span<const float> values() const { return values_.values<float>(); }
  void AddTo(FrozenLayer& frozen, const LayerScaling& scaling) const;

 private:
  Tensor values_;  // Shaped to broadcast along the output's channels.
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_BIAS_CORRECTION_H_
