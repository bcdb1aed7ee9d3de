// The rounding of one layer's bias to int32, in steps of its input's scale times its weights'. With
// few bits those steps are coarse.
#ifndef OCTET_TOOLKIT_TRAIN_BIAS_QUANTIZER_H_
#define OCTET_TOOLKIT_TRAIN_BIAS_QUANTIZER_H_

#include "toolkit/train/activation_quantizer.h"
#include "toolkit/train/bias_correction.h"
#include "toolkit/train/weight_quantizer.h"

namespace octet::internal {

// Training adds what the rounding will add, so gradients pass straight through it.
class BiasQuantizer {
 public:
  // `node` is the layer before `norm`, which may be null, was folded into it. All but the layer and
  // the scaling must outlive the object, and `fixed` may be null.
  BiasQuantizer(const Layer& layer, const LayerScaling& scaling, const Node& node, const Node* norm,
                const ActivationQuantizer& input, const WeightQuantizer& weights,
                const FixedCorrection* fixed, NamePool& names, Variables& variables);

  // The layer's node or its normalization: the one whose third input takes the rounding.
  const std::string& node() const { return (norm_ != nullptr ? *norm_ : node_).name; }
  void AddTo(Node& node, GraphBuilder& builder) const;
  // Follows the current weights, biases and scales. `graph` has the constants that are no
  // variables.
  absl::Status Refresh(const Graph& graph);

 private:
  // Of the float layer that will be written.
  std::vector<double> FoldedBias(const Graph& graph) const;

  const Node& node_;
  const Node* norm_;
  const ActivationQuantizer& input_;
  const WeightQuantizer& weights_;
  const FixedCorrection* fixed_;
  const Variables& variables_;
  LayerGeometry geometry_;
  int output_axis_;
  LayerScaling scaling_;
  std::string added_bias_;  // That of an Add after the layer, if any.
  Variable& errors_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_BIAS_QUANTIZER_H_
