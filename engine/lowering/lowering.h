// The state of turning a specialized graph into a plan.
//
// Each value is a strided view, so transposes, slices and most reshapes cost nothing, and data
// moves only when a kernel needs another layout. A view may differ from its value's type in two
// ways: a float value may be quantized uint8 (DequantizeLinear only labels a view), and an int8
// value may be uint8, shifted by 128.
#ifndef OCTET_ENGINE_LOWERING_LOWERING_H_
#define OCTET_ENGINE_LOWERING_LOWERING_H_

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/lowering/specialize.h"
#include "engine/plan/builder.h"
#include "graph/ir/index.h"

namespace octet::internal {

// What a kernel writes in order to produce a value: the value itself, or the result of the nodes
// that quantize it.
struct Destination {
  std::string value;
  DType dtype = DType::kUndefined;
  Quantization quantization;
  std::vector<const Node*> nodes;  // Those that the kernel takes over.
};

class Lowering {
 public:
  // For the `axis` arguments below: the axis along which a kernel can quantize per channel.
  static constexpr int kAnyAxis = -1;
  static constexpr int kPerTensor = -2;

  Lowering(const SpecializedGraph& source, const std::set<std::string>& taps,
           const KernelContext& context);

  const Graph& graph() const { return source_.graph; }
  const GraphIndex& index() const { return index_; }
  PlanBuilder& builder() { return builder_; }

  // With data for a constant; undefined for "".
  const Tensor& Type(const std::string& value) const;
  const Shape& ShapeOf(const std::string& value) const { return Type(value).shape(); }
  std::vector<Tensor> InputTypes(const Node& node) const;

  // A value as it is stored. Undefined for "".
  View Get(const std::string& value);
  // A value in its own type: in any layout, or dense in `order`.
  View Plain(const std::string& value);
  View Plain(const std::string& value, const Shape& order);

  // Whether a convolution or pooling reads the value, at once or after nodes that keep a layout.
  bool WantsChannelsLast(const std::string& value) const {
    return wants_channels_last_.contains(value);
  }

  // The constant parameters of a QuantizeLinear or DequantizeLinear between float32 and 8 bits,
  // with the zero points as the file has them.
  std::optional<Quantization> ParseQuantization(const Node& node) const;
  // The same for the uint8 form in which activations are stored.
  std::optional<Quantization> StoredQuantization(const Node& node) const;

  // Matches [Mul by a constant] -> [Add of a constant] -> QuantizeLinear, from `first` on, as a
  // way to write `value`.
  std::optional<Destination> MatchQuantizer(const Node& first, const std::string& value,
                                            int axis) const;
  // That match if it is the value's only reader, and otherwise the value itself.
  Destination DestinationOf(const std::string& value, int axis) const;
  Destination PlainDestination(const std::string& value) const {
    return {value, Type(value).dtype()};
  }

  // Memory for a destination, laid out in `order`. Where a Concat joins the value along its
  // channels, it is that part of the Concat's result, which then copies nothing.
  View Allocate(const Destination& destination, const Shape& order);
  // The memory of a Concat's result.
  View AllocateConcat(const Node& concat, const Shape& order);

  void Define(const std::string& value, const View& view);
  void Define(const Destination& destination, const View& view);

  // Marks nodes as lowered by another's rule.
  void Claim(const std::vector<const Node*>& nodes) { claimed_.insert(nodes.begin(), nodes.end()); }
  bool IsClaimed(const Node& node) const { return claimed_.contains(&node); }

 private:
  void FindChannelsLastReaders();
  std::optional<View> PartOfConcat(const Destination& destination);
  // The part for `value`, if `reader` is a Concat that stores it as the destination does.
  std::optional<View> PartOfConcat(const Node& reader, const std::string& value,
                                   const Destination& destination);

  const SpecializedGraph& source_;
  const std::set<std::string>& taps_;
  GraphIndex index_;
  PlanBuilder builder_;
  std::unordered_map<std::string, View> views_;
  std::unordered_map<const Node*, View> concat_results_;
  std::unordered_set<std::string> wants_channels_last_;
  std::unordered_set<const Node*> claimed_;
  int concat_depth_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_LOWERING_H_
