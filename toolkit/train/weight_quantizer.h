// The fake quantizer of one layer's weights, which rounds them as the written model will.
//
// The written weight of output channel o and input channel i is
//   weight * gain[o] / multiplier[i],
// where the gain holds a folded batch normalization, and the multipliers are those of the input's
// quantizer. The gain never touches the weight here: it goes into the scale. Per channel only its
// sign matters, so the levels do not move with the running statistics.
#ifndef OCTET_TOOLKIT_TRAIN_WEIGHT_QUANTIZER_H_
#define OCTET_TOOLKIT_TRAIN_WEIGHT_QUANTIZER_H_

#include <optional>
#include <string>
#include <vector>

#include "quant/qdq/insertion.h"
#include "quant/qdq/weights.h"
#include "toolkit/train/fake_quantizer.h"

namespace octet::internal {

class WeightQuantizer {
 public:
  // `weight` belongs to the layer before `norm`, which may be null, was folded into it.
  WeightQuantizer(const Layer& layer, const LayerPlan& plan, const LayerScaling& scaling,
                  const FrozenTensor& calibrated, const Node* norm, Variable& weight,
                  NamePool& names, Variables& variables);

  FakeQuantizer& fake() { return *fake_; }
  size_t input() const { return input_; }  // Of the layer's node.

  // Adds the nodes that quantize the weight, and returns their result.
  std::string Append(GraphBuilder& builder) const;

  // Takes the gains from the normalization's current parameters.
  void Refresh();

  // For each scale, the weights as the quantizer gets them. With `room_for_bound`, the range is
  // widened until scales that cover it keep the saturation bound.
  absl::StatusOr<std::vector<Summary>> Measure(bool with_sums, bool room_for_bound) const;

  // Moves each weight that rounds to another level than the given one just far enough.
  absl::Status MoveTo(const Tensor& levels);
  // Does so for the weights whose levels would pass the saturation bound.
  absl::Status KeepBound();

  // The levels of the written model, as int8.
  absl::StatusOr<Tensor> Levels() const;

  // From here on, observing keeps the present grid, and only lets it grow and shrink with the range
  // of the weights. Their own range would undo calibration's clipping, and with it its rounding.
  absl::Status HoldGrid();
  absl::Status Observe();

  // Learns a factor for each output channel in place of its scale. Unlike a step of the scale, a
  // step of that changes no level, and so undoes no rounding.
  void LearnStretch(NamePool& names, Variables& variables);
  // After the optimizer: moves those factors into the weights and the scales.
  void ApplyStretch();

  // The scales and zero points of the written model.
  FrozenTensor TrainedGrid(Snapshot snapshot) const;

 private:
  std::vector<float> Gains(Snapshot snapshot) const;
  float FactorFor(float gain) const { return per_channel_ ? std::copysign(1.0F, gain) : 1 / gain; }
  Tensor AlongOutputs(const Tensor& vector) const;
  // The weight that one unit of the quantizer's input stands for, in a shape that broadcasts.
  absl::StatusOr<Tensor> Unit(bool times_scale) const;
  WeightGrid Grid() const;

  Variable& weight_;
  const Variables& variables_;
  size_t input_;
  int axis_;
  bool per_channel_;
  std::optional<Node> norm_;
  std::vector<float> fixed_gains_;
  Tensor multipliers_;               // Undefined for ones.
  std::vector<WeightGroup> groups_;  // Empty if no levels can break the bound.
  std::optional<FakeQuantizer> fake_;
  std::vector<Summary> held_;    // The held grid's range, over the width of the weights' range.
  Variable* stretch_ = nullptr;  // Ones, but for a moment after each step.
  Variable* factors_;            // For each output channel, what the scale is multiplied by.
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_WEIGHT_QUANTIZER_H_
