#include "graph/passes/fusion_groups.h"

#include <algorithm>
#include <optional>
#include <unordered_set>

namespace octet::internal {
namespace {

// Where a layer's output channels are: their count, and how many axes follow theirs.
struct Channels {
  int64_t count;
  size_t axes_after;
};

const Shape* ConstantShape(const GraphIndex& index, const std::string& value) {
  const Node* wrapper = index.Producer(value);
  const bool wrapped =
      wrapper != nullptr && (wrapper->Is("DequantizeLinear") || wrapper->Is("Cast"));
  const Tensor* constant = index.graph().Constant(wrapped ? wrapper->input(0) : value);
  return constant == nullptr ? nullptr : &constant->shape();
}

std::optional<Channels> ChannelsOf(const Node& node, const GraphIndex& index,
                                   const ShapeLookup& shape_of) {
  const bool convolution = node.Is("Conv") || node.Is("ConvTranspose");
  if (!convolution && !node.Is("Gemm") && !node.Is("MatMul") && !node.Is("DynamicLinear"))
    return std::nullopt;
  const Shape* weights = ConstantShape(index, node.input(1));
  if (weights == nullptr) weights = shape_of(node.input(1));
  if (weights == nullptr || (convolution ? weights->size() < 3 : weights->size() != 2))
    return std::nullopt;
  if (node.Is("Conv")) return Channels{(*weights)[0], weights->size() - 2};
  if (convolution)
    return Channels{(*weights)[1] * std::clamp<int64_t>(node.op.Int("group", 1), 0, (*weights)[0]),
                    weights->size() - 2};
  return Channels{(*weights)[node.op.Int("transB") != 0 ? 0 : 1], 0};
}

class GroupGrower {
 public:
  GroupGrower(const GraphIndex& index, const ShapeLookup& shape_of)
      : index_(index), shape_of_(shape_of) {}

  FusionGroup Grow(const Node& layer, Channels channels) {
    group_ = {.nodes = {&layer}};
    channels_ = channels;
    group_.bias = TakeConstant("Add");
    group_.residual = TakeResidual();
    TakeActivation();
    group_.post_scale = TakeConstant("Mul");
    group_.post_shift = TakeConstant("Add");
    if (group_.residual.empty()) {
      group_.residual = TakeResidual();
      group_.residual_last = !group_.residual.empty();
    }
    claimed_.insert(group_.nodes.begin(), group_.nodes.end());
    return group_;
  }

 private:
  const Node* Next(std::string_view type = "") const {
    const Node* next = index_.SoleConsumer(group_.output(), type);
    return claimed_.contains(next) ? nullptr : next;
  }

  const std::string& OtherInput(const Node& node) const {
    return node.input(node.input(0) == group_.output() ? 1 : 0);
  }

  bool IsPerChannel(const Shape& shape) const {
    // A constant of higher rank would add axes to the output.
    const Shape* output = shape_of_(group_.output());
    const size_t least_rank = channels_.axes_after == 0 ? 1 : channels_.axes_after + 2;
    if (shape.size() > (output != nullptr ? output->size() : least_rank)) return false;
    return Product(shape) == 1 ||
           (Product(shape) == channels_.count && shape.size() > channels_.axes_after &&
            shape[shape.size() - 1 - channels_.axes_after] == channels_.count);
  }

  std::string TakeConstant(std::string_view type) {
    const Node* next = Next(type);
    const Shape* shape = next == nullptr ? nullptr : ConstantShape(index_, OtherInput(*next));
    return shape != nullptr && IsPerChannel(*shape) ? Take(*next) : "";
  }

  std::string TakeResidual() {
    const Node* next = Next("Add");
    if (next == nullptr || next->input(0) == next->input(1) ||
        ConstantShape(index_, OtherInput(*next)) != nullptr)
      return "";
    const Shape* own = shape_of_(group_.output());
    const Shape* other = shape_of_(OtherInput(*next));
    return own != nullptr && other != nullptr && *own == *other ? Take(*next) : "";
  }

  void TakeActivation() {
    const Node* next = Next();
    if (next == nullptr || next->input(0) != group_.output()) return;
    if (const auto activation = AsActivation(next->op, ConstantInputs(index_.graph(), *next))) {
      group_.activation = *activation;
      group_.nodes.push_back(next);
    }
  }

  // Adds a binary node to the group, and returns its other input.
  std::string Take(const Node& node) {
    std::string other = OtherInput(node);
    group_.nodes.push_back(&node);
    return other;
  }

  const GraphIndex& index_;
  const ShapeLookup& shape_of_;
  std::unordered_set<const Node*> claimed_;
  FusionGroup group_;
  Channels channels_{};
};

}  // namespace

std::vector<FusionGroup> FindFusionGroups(const GraphIndex& index, const ShapeLookup& shape_of) {
  std::vector<FusionGroup> groups;
  GroupGrower grower(index, shape_of);
  const std::vector<Node>& nodes = index.graph().nodes;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (const auto channels = ChannelsOf(*node, index, shape_of))
      groups.push_back(grower.Grow(*node, *channels));
  }
  std::reverse(groups.begin(), groups.end());
  return groups;
}

}  // namespace octet::internal
