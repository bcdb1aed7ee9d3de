// The state of turning a typed stage into a plan. This runs for every new shape, so rules should
// leave to the Outline whatever takes long and depends on no extent.
//
// Each value is a strided view, so transposes, slices and most reshapes cost nothing, and data
// moves only when a kernel needs another layout. A view may differ from its value's type in two
// ways: a float value may be quantized uint8 (DequantizeLinear only labels a view), and an int8
// value may be uint8, shifted by 128.
#ifndef OCTET_ENGINE_LOWERING_LOWERING_H_
#define OCTET_ENGINE_LOWERING_LOWERING_H_

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/lowering/outline.h"
#include "engine/plan/builder.h"

namespace octet::internal {

class Lowering : public TypedStage {
 public:
  // For the `axis` arguments below: the axis along which a kernel can quantize per channel.
  static constexpr int kAnyAxis = -1;
  static constexpr int kPerTensor = -2;

  Lowering(TypedStage stage, const Outline& outline, const KernelContext& context);

  PlanBuilder& builder() { return builder_; }

  // A value as it is stored. Undefined for "".
  const View& Get(const std::string& value);
  // A value in its own type: in any layout, or dense in `order`.
  View Plain(const std::string& value);
  View Plain(const std::string& value, const Shape& order);

  // Hands the memory of a value's view to the next, once its only reader has been lowered.
  void Release(const std::string& value);

  const PrototypeSlot& PrototypeAt(const Node& node) const {
    return outline_.prototypes[index().PositionOf(node)];
  }

  // Whether a convolution or pooling reads the value, at once or after nodes that keep a layout.
  bool WantsChannelsLast(const std::string& value) const {
    return outline_.wants_channels_last[NumberOf(value)];
  }

  // What a DequantizeLinear of an activation labels its input with; null if it must compute.
  const Quantization* DequantizerAt(const Node& node) const {
    return outline_.dequantizers[index().PositionOf(node)].get();
  }
  // The QuantizerChain that starts with `first`, if there is one and no rule has taken it.
  const QuantizerChain* QuantizerAt(const Node& first) const {
    return IsClaimed(first) ? nullptr : outline_.quantizers[index().PositionOf(first)].get();
  }
  // Its destination, if that is a way to write `value`; else null.
  const Destination* MatchQuantizer(const Node& first, const std::string& value, int axis) const;
  // That match if it is the value's only reader, and otherwise the value itself.
  const Destination& DestinationOf(const std::string& value, int axis) const;

  // Memory for a destination, laid out in `order`. Where a Concat joins the value along its
  // channels, it is that part of the Concat's result, which then copies nothing.
  View Allocate(const Destination& destination, const Shape& order);
  // The memory of a Concat's result.
  View AllocateConcat(const Node& concat, const Shape& order);

  void Define(const std::string& value, View view);
  void Define(const Destination& destination, View view);

  // Marks nodes as lowered by another's rule.
  void Claim(const std::vector<const Node*>& nodes) {
    for (const Node* node : nodes) claimed_[index().PositionOf(*node)] = true;
  }
  bool IsClaimed(const Node& node) const { return claimed_[index().PositionOf(node)]; }

 private:
  const View& Store(int number, View view);
  std::optional<View> PartOfConcat(const Destination& destination);
  // The part for `value`, if `reader` is a Concat that stores it as the destination does.
  std::optional<View> PartOfConcat(const Node& reader, const std::string& value,
                                   const Destination& destination);

  const Outline& outline_;
  PlanBuilder builder_;
  std::vector<View> stored_;  // Never reallocated.
  std::vector<View*> released_;
  std::vector<View*> views_;  // By value; null until it is defined.
  std::unordered_map<const Node*, View> concat_results_;
  std::vector<bool> claimed_;
  int concat_depth_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_LOWERING_H_
