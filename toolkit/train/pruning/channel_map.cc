#include "toolkit/train/pruning/channel_map.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/lowering/specialize.h"
#include "toolkit/train/variables.h"

namespace octet::internal {
namespace {

using Edit = ChannelMap::Edit;

bool IsOneOf(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.op.type) > 0;
}

// Each entry so many times in a row.
Units Repeated(const Units& units, int64_t times) {
  Units repeated;
  for (const int unit : units) repeated.insert(repeated.end(), times, unit);
  return repeated;
}

// Follows the channels from each layer to those that read them. A rule returns false if the node
// needs all channels of its inputs.
class Tracer {
 public:
  Tracer(const Graph& graph, const SpecializedGraph& typed, const std::set<std::string>& fixed)
      : graph_(graph), types_(typed.types), fixed_(fixed) {}

  ChannelMap Trace() && {
    for (; position_ < graph_.nodes.size(); ++position_) {
      const Node& node = graph_.nodes[position_];
      if (node.Is("Shape") || !types_.contains(node.output()) || Follow(node)) continue;
      for (const std::string& input : node.inputs) Keep(input);
    }
    for (const Port& output : graph_.outputs) Keep(output.name);
    Number();
    return std::move(map_);
  }

 private:
  static constexpr int kStays = 0;  // The unit that all join that cannot be removed.

  struct Channels {
    int axis;
    Units units;
  };

  const Shape& ShapeOf(const std::string& value) const { return types_.at(value).shape(); }
  int RankOf(const std::string& value) const { return types_.at(value).rank(); }
  int AxisOf(const Node& node) const {
    return (node.op.Int("axis") + RankOf(node.input(0))) % RankOf(node.input(0));
  }

  int Root(int unit) {
    while (parents_[unit] != unit) unit = parents_[unit] = parents_[parents_[unit]];
    return unit;
  }

  void Tie(int a, int b) {
    const auto [low, high] = std::minmax({Root(a), Root(b)});
    parents_[high] = low;
  }

  void Keep(const std::string& value) {
    if (!values_.contains(value)) return;
    for (const int unit : values_.at(value).units) Tie(unit, kStays);
  }

  // Channels along another axis must stay, since nothing could follow both.
  Units Along(const std::string& value, int axis) {
    const auto found = values_.find(value);
    if (found != values_.end() && found->second.axis == axis) return found->second.units;
    Keep(value);
    return Units(ShapeOf(value)[axis], kStays);
  }

  void Add(Edit::Kind kind, size_t input, int axis, const Units& units) {
    map_.edits.push_back({kind, position_, input, axis, units});
  }

  // For an operand that has an entry for each unit along `axis`, or one for all.
  void Match(const Node& node, size_t input, int axis, const Units& units) {
    const std::string& value = node.input(input);
    if (value.empty()) return;
    if (axis < 0 || ShapeOf(value)[axis] == 1) return Keep(value);
    if (graph_.Constant(value) != nullptr) return Add(Edit::kSlice, input, axis, units);
    const Units others = Along(value, axis);
    for (size_t i = 0; i < units.size(); ++i) Tie(units[i], others[i]);
  }

  bool Follow(const Node& node) {
    if (IsLayer(node)) return FollowLayer(node);
    const auto traced = std::ranges::find_if(
        node.inputs, [&](const std::string& input) { return values_.contains(input); });
    if (traced == node.inputs.end()) return true;
    Channels channels = values_.at(*traced);
    if (node.Is("Split")) return FollowSplit(node, channels);
    if (node.outputs.size() > 1) return false;
    if (node.Is("Concat") && AxisOf(node) == channels.axis) {
      channels.units.clear();
      for (const std::string& input : node.inputs)
        std::ranges::copy(Along(input, channels.axis), std::back_inserter(channels.units));
    } else if (node.Is("Concat") || node.Is("PRelu") ||
               (FindDefinition(node.op.type)->traits & OpDefinition::kElementwise) != 0) {
      const int rank = RankOf(node.output());
      channels.axis += rank - RankOf(*traced);
      if (ShapeOf(node.output())[channels.axis] != std::ssize(channels.units)) return false;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (!node.inputs[i].empty())
          Match(node, i, channels.axis - (rank - RankOf(node.inputs[i])), channels.units);
      }
    } else if (traced != node.inputs.begin() || !FollowFirstInput(node, channels)) {
      return false;
    }
    values_[node.output()] = std::move(channels);
    return true;
  }

  bool FollowLayer(const Node& node) {
    const Shape& output = ShapeOf(node.output());
    const Shape& weights = ShapeOf(node.input(1));
    const Shape& input = ShapeOf(node.input(0));
    const bool convolves = node.Is("Conv") || node.Is("ConvTranspose");
    const int64_t positions = node.Is("ConvTranspose") ? Product(input) : Product(output);
    const int64_t depth =
        convolves ? Product(weights, 1) : input[node.op.Int("transA") != 0 ? 0 : input.size() - 1];
    ChannelMap::Layer& layer = map_.layers.emplace_back(
        ChannelMap::Layer{node.name, static_cast<double>(positions) * static_cast<double>(depth)});
    if (graph_.Constant(node.input(1)) == nullptr || fixed_.contains(node.name) ||
        node.op.Int("transA") != 0 || (!convolves && weights.size() != 2))
      return false;
    const int axis = convolves ? 1 : static_cast<int>(output.size()) - 1;
    const int output_axis = OutputAxisOf(node);
    const int64_t groups = node.op.Int("group", 1);
    if (groups > 1 && groups != input[1]) return false;
    const Units inputs = Along(node.input(0), axis);
    if (groups > 1) {
      layer.outputs = Repeated(inputs, output[1] / groups);
      Add(Edit::kSlice, 1, 0, output_axis == 0 ? layer.outputs : inputs);
      Add(Edit::kGroups, 0, 0, inputs);
    } else {
      layer.inputs = inputs;
      layer.writes = true;
      layer.outputs.resize(output[axis]);
      for (int& unit : layer.outputs) parents_.push_back(unit = static_cast<int>(parents_.size()));
      Add(Edit::kSlice, 1, 1 - output_axis, inputs);
      Add(Edit::kSlice, 1, output_axis, layer.outputs);
    }
    if (!node.input(2).empty()) Match(node, 2, RankOf(node.input(2)) - 1, layer.outputs);
    values_[node.output()] = {axis, layer.outputs};
    return true;
  }

  bool FollowSplit(const Node& node, const Channels& channels) {
    auto first = channels.units.begin();
    for (int i = 0; const std::string& output : node.outputs) {
      if (output.empty()) return false;
      Channels& part = values_[output] = channels;
      if (AxisOf(node) != channels.axis) continue;
      part.units.assign(first, first + ShapeOf(output)[channels.axis]);
      first += std::ssize(part.units);
      Add(Edit::kSplit, 1, i++, part.units);
    }
    return true;
  }

  // For the operators whose other inputs are parameters.
  bool FollowFirstInput(const Node& node, Channels& channels) {
    const Shape& from = ShapeOf(node.input(0));
    const Shape& to = ShapeOf(node.output());
    if (IsOneOf(node, {"BatchNormalization", "InstanceNormalization"}) && channels.axis == 1) {
      for (size_t i = 1; i < node.inputs.size(); ++i) Match(node, i, 0, channels.units);
      return true;
    }
    if (node.op.type.ends_with("Pool")) return channels.axis == 1;
    if (node.Is("Transpose")) {
      const Shape order = node.op.Ints("perm");
      channels.axis = order.empty() ? std::ssize(from) - 1 - channels.axis
                                    : std::ranges::find(order, channels.axis) - order.begin();
      return true;
    }
    if (IsOneOf(node, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}))
      return FollowReshape(node, channels);
    if (node.op.type.starts_with("Reduce")) return FollowReduction(node, channels);
    if (!IsOneOf(node, {"Resize", "Pad", "Slice"}) || from[channels.axis] != to[channels.axis])
      return false;
    if (node.Is("Resize") && !node.input(3).empty()) {
      if (node.op.Has("axes"))
        return std::ranges::none_of(node.op.Ints("axes"), [&](int64_t axis) {
          return (axis + std::ssize(from)) % std::ssize(from) == channels.axis;
        });
      Add(Edit::kExtent, 3, channels.axis, channels.units);
    }
    return true;
  }

  // The channels may merge with the axes after them.
  bool FollowReshape(const Node& node, Channels& channels) {
    const Shape& to = ShapeOf(node.output());
    const int64_t before = Product(ShapeOf(node.input(0)), 0, channels.axis);
    const auto count = std::ssize(channels.units);
    for (int axis = 0; axis < std::ssize(to); ++axis) {
      if (Product(to, 0, axis) != before || to[axis] % count != 0) continue;
      channels = {axis, Repeated(channels.units, to[axis] / count)};
      if (node.Is("Reshape")) Add(Edit::kExtent, 1, axis, channels.units);
      return true;
    }
    return false;
  }

  bool FollowReduction(const Node& node, Channels& channels) {
    const Tensor* axes = graph_.Constant(node.input(1));
    if (axes == nullptr || axes->size() == 0) return false;
    const int rank = RankOf(node.input(0));
    const int own = channels.axis;
    for (const int64_t axis : ToInts(*axes)) {
      if ((axis + rank) % rank == own) return false;
      if ((axis + rank) % rank < own && node.op.Int("keepdims", 1) == 0) --channels.axis;
    }
    return true;
  }

  // Gives tied units one number, and those that share all their values one group.
  void Number() {
    std::vector<int> numbers(parents_.size());
    int count = 0;
    for (int unit = 0; unit < std::ssize(parents_); ++unit)
      numbers[unit] = Root(unit) == unit ? count++ : numbers[Root(unit)];
    const auto renumber = [&](Units& units) {
      for (int& unit : units) unit = numbers[unit];
    };
    for (Edit& edit : map_.edits) renumber(edit.units);
    for (ChannelMap::Layer& layer : map_.layers) {
      renumber(layer.inputs);
      renumber(layer.outputs);
    }
    std::vector<std::vector<int>> places(count);
    for (int place = 0; auto& [name, channels] : values_) {
      renumber(channels.units);
      for (const int unit : channels.units) places[unit].push_back(place);
      ++place;
    }
    std::map<std::vector<int>, int> groups;
    map_.groups = {-1};
    for (int unit = 1; unit < count; ++unit)
      map_.groups.push_back(groups.try_emplace(places[unit], groups.size()).first->second);
  }

  const Graph& graph_;
  const std::unordered_map<std::string, Tensor>& types_;
  const std::set<std::string>& fixed_;
  size_t position_ = 0;
  std::vector<int> parents_ = {kStays};
  std::map<std::string, Channels> values_;
  ChannelMap map_;
};

}  // namespace

absl::StatusOr<ChannelMap> MapChannels(const Graph& graph, std::span<const Tensor> inputs,
                                       const std::set<std::string>& fixed) {
  OCTET_ASSIGN_OR_RETURN(const SpecializedGraph typed, Specialize(graph, inputs));
  return Tracer(graph, typed, fixed).Trace();
}

}  // namespace octet::internal
