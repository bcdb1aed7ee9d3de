#include "quant/qdq/placement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "quant/qdq/rules.h"

namespace octet::internal {
namespace {

// Below this many elements, only a layer is reason to quantize a value.
constexpr int64_t kLargeValue = 1 << 13;

class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  size_t Find(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void Join(size_t a, size_t b) { parents_[Find(a)] = Find(b); }

 private:
  std::vector<size_t> parents_;
};

class Placer {
 public:
  Placer(const Scope& scope, const FloatModel& model, const QuantPlan& plan)
      : scope_(scope),
        model_(model),
        plan_(plan),
        fused_(FusedNodes(scope)),
        maps_(FeatureMaps(scope, model,
                          [&](const Layer& layer) { return plan.Of(layer).is_static(); })) {
    for (const Layer& layer : scope.layers) {
      if (!layer.can_be_static() || !plan.Of(layer).is_static()) continue;
      for (const Node* node : layer.group.nodes) static_layers_[node] = &layer;
    }
    FindMovedInputs();
  }

  std::vector<Site> Place() {
    const std::vector<Node>& nodes = scope_.graph().nodes;
    // Readers come after writers, so going backwards decides each value after all that it feeds.
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      for (const std::string& value : node->outputs) Decide(value);
    }
    for (const Node& node : nodes) {
      for (const std::string& value : node.inputs) Decide(value);
    }
    return GroupIntoSites();
  }

 private:
  // An input that is sliced or transposed for a convolution is quantized first, as it is then a
  // quarter of the bytes to move.
  void FindMovedInputs() {
    for (const Port& port : scope_.graph().inputs) moved_inputs_.insert(port.name);
    for (const Node& node : scope_.graph().nodes) {
      const OperatorRule rule = RuleOf(node, scope_, model_);
      if (rule.role == OperatorRule::kMove && std::ranges::all_of(rule.inputs, [&](size_t i) {
            return moved_inputs_.contains(node.input(i));
          }))
        moved_inputs_.insert(node.outputs.begin(), node.outputs.end());
    }
  }

  bool IsStored(const std::string& value) const {
    const auto found = values_.find(value);
    return found != values_.end() && found->second.is_stored;
  }

  // A linear layer gains more from scaling its own channels than from 8-bit moves before it.
  bool IsStoredFeatureMap(const std::string& value) const {
    return IsStored(value) && (maps_.contains(value) || moved_inputs_.contains(value)) &&
           std::ranges::none_of(values_.at(value).reads, [](const Read& read) {
             return read.kind == Read::kLayer && !read.layer->is_convolution();
           });
  }

  bool WritesEightBits(const Node& node) const {
    const Node* next = scope_.index.SoleConsumer(node.output());
    return IsStored(node.output()) ||
           (next != nullptr && IsFusedActivation(*next) && IsStored(next->output()));
  }

  bool IsFusedActivation(const Node& node) const {
    if (!AsActivation(node.op, ConstantInputs(scope_.graph(), node))) return false;
    const Node* before = scope_.index.Producer(node.input(0));
    return before != nullptr && before->inputs.size() == 2 && !fused_.contains(before) &&
           scope_.index.SoleConsumer(node.input(0)) == &node &&
           RuleOf(*before, scope_, model_).role != OperatorRule::kMove;
  }

  std::optional<Read> ReadInGroup(const Node& node, size_t input, const Layer& layer) const {
    const FusionGroup& group = layer.group;
    if (&node == &layer.node())
      return input == 0 ? std::optional(Read{Read::kLayer, &node, 0, &layer}) : std::nullopt;
    if (node.input(input) != group.residual || !layer.is_convolution() ||
        !maps_.contains(group.residual))
      return std::nullopt;
    Read::Kind kind = CommutesWithScaling(group) ? Read::kResidual : Read::kOther;
    if (group.residual_last && group.post_scale.empty() && group.post_shift.empty() &&
        IsStoredFeatureMap(group.output()))
      kind = Read::kLastResidual;
    return Read{kind, &node, input, &layer};
  }

  // Nothing if the node needs the float value.
  std::optional<Read> ReadBy(const Node& node, size_t input) const {
    if (plan_.other_nodes.contains(node.name)) return std::nullopt;
    if (const auto layer = static_layers_.find(&node); layer != static_layers_.end())
      return ReadInGroup(node, input, *layer->second);
    const OperatorRule rule =
        fused_.contains(&node) ? OperatorRule{} : RuleOf(node, scope_, model_);
    if (rule.role == OperatorRule::kFloat || std::ranges::count(rule.inputs, input) == 0)
      return std::nullopt;
    if (rule.role == OperatorRule::kShapeOnly) return Read{Read::kShapeOnly, &node, input};
    if (rule.role == OperatorRule::kMove) {
      const bool stays = std::ranges::all_of(
          node.outputs, [this](const std::string& value) { return IsStoredFeatureMap(value); });
      return stays ? std::optional(Read{Read::kMove, &node, input}) : std::nullopt;
    }
    if (!maps_.contains(node.input(input)) || IsFusedActivation(node)) return std::nullopt;
    if (rule.role == OperatorRule::kGlobalPool) return Read{Read::kGlobalPool, &node, input};
    if (!WritesEightBits(node)) return std::nullopt;
    return Read{rule.role == OperatorRule::kGate ? Read::kGate : Read::kOther, &node, input};
  }

  void Decide(const std::string& name) {
    if (name.empty() || !decided_.insert(name).second) return;
    QuantizedValue value{.name = name, .is_stored = !scope_.index.IsPinned(name)};
    const bool has_range = model_.StatisticsOf(name) != nullptr;
    for (const Node* node : scope_.index.Consumers(name)) {
      const auto uses = std::ranges::count(ValuesRead(*node), name);
      const size_t before = value.reads.size();
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        const auto read = node->inputs[i] == name ? ReadBy(*node, i) : std::nullopt;
        if (read && (has_range || read->kind == Read::kMove || read->kind == Read::kShapeOnly))
          value.reads.push_back(*read);
      }
      if (value.reads.size() - before != uses) value.is_stored = false;
    }
    // A reader that takes float as well gets it, where the float value exists anyway.
    const auto insists = [](const Read& read) {
      return read.kind == Read::kLayer || read.kind == Read::kMove;
    };
    if (!value.is_stored) std::erase_if(value.reads, std::not_fn(insists));
    const Shape* shape = model_.ShapeOf(name);
    const bool large =
        shape != nullptr && Product(*shape) / model_.statistics().probe_samples >= kLargeValue;
    const auto gains = [&](const Read& read) {
      if (read.layer != nullptr && !insists(read))
        return large && IsStored(read.layer->group.output());
      return insists(read) || (large && (read.kind == Read::kGate || read.kind == Read::kOther));
    };
    if (std::ranges::none_of(value.reads, gains)) return;
    order_.push_back(name);
    values_[name] = std::move(value);
  }

  static std::vector<std::string> ValuesMadeBy(const Read& read) {
    if (read.kind == Read::kLastResidual) return {read.layer->group.output()};
    return read.kind == Read::kMove ? read.node->outputs : std::vector<std::string>{};
  }

  std::vector<Site> GroupIntoSites() {
    std::ranges::reverse(order_);
    std::map<std::string, size_t> numbers;
    for (const std::string& name : order_) numbers.emplace(name, numbers.size());
    DisjointSets sets(order_.size());
    for (const auto& [name, value] : values_) {
      for (const Read& read : value.reads) {
        for (const std::string& made : ValuesMadeBy(read))
          sets.Join(numbers.at(name), numbers.at(made));
      }
    }
    std::map<size_t, size_t> site_numbers;
    std::vector<Site> sites;
    for (size_t i = 0; i < order_.size(); ++i) {
      const auto [entry, is_new] = site_numbers.emplace(sets.Find(i), sites.size());
      if (is_new) sites.emplace_back();
      sites[entry->second].values.push_back(std::move(values_[order_[i]]));
    }
    for (Site& site : sites) {
      ChooseSettings(site);
      NumberChannels(site);
      site.holds_input_image =
          std::ranges::any_of(site.values, [this](const QuantizedValue& value) {
            return moved_inputs_.contains(value.name) && IsMeasured(value) &&
                   IsStoredFeatureMap(value.name);
          });
    }
    return sites;
  }

  // Where the readers disagree, the first one's method and the most bits hold.
  void ChooseSettings(Site& site) const {
    std::optional<TensorPlan> settings;
    for (const QuantizedValue& value : site.values) {
      for (const Read& read : value.reads) {
        if (read.kind != Read::kLayer) continue;
        const TensorPlan& wanted = plan_.Of(*read.layer).activation;
        if (!settings) settings = wanted;
        settings->bits = std::max(settings->bits, wanted.bits);
        if (wanted.scheme == Scheme::kSymmetric) settings->scheme = wanted.scheme;
        if (wanted.granularity == Granularity::kPerChannel)
          settings->granularity = wanted.granularity;
      }
    }
    site.settings = settings ? *settings : SettingsBetweenLayers(site);
  }

  // For a site that no layer reads: those of the layer that writes it, or else of any.
  TensorPlan SettingsBetweenLayers(const Site& site) const {
    const auto writer = static_layers_.find(scope_.index.Producer(site.values.front().name));
    const Layer& layer =
        writer != static_layers_.end() ? *writer->second : *static_layers_.begin()->second;
    TensorPlan settings = plan_.Of(layer).activation;
    settings.granularity = Granularity::kPerTensor;
    return settings;
  }

  // Sets the value's channel axis and returns its extent; 0 if the readers do not agree on it.
  int64_t ChannelCount(QuantizedValue& value, bool alone) const {
    const Shape* shape = model_.ShapeOf(value.name);
    int64_t count = shape != nullptr && shape->size() >= 2 ? (*shape)[1] : 0;
    if (count > 0) value.axes_after_channels = static_cast<int>(shape->size()) - 2;
    const TensorStatistics* statistics = model_.StatisticsOf(value.name);
    for (const Read& read : value.reads) {
      if (read.kind == Read::kOther) return 0;
      if (read.kind == Read::kLayer) {
        if (model_.InputChannelsOf(*read.layer) == nullptr || (!alone && statistics->axis != 1))
          return 0;
        count = read.layer->input_channels();
        value.axes_after_channels = static_cast<int>(read.layer->geometry.kernel.size());
      } else if (read.kind != Read::kShapeOnly && read.kind != Read::kMove &&
                 statistics->axis != 1) {
        return 0;
      }
    }
    if (!alone && (shape == nullptr || shape->size() < 2 || count != (*shape)[1])) return 0;
    return !IsMeasured(value) || static_cast<int64_t>(statistics->channels.size()) == count ? count
                                                                                            : 0;
  }

  std::optional<std::vector<ChannelLink>> LinksOf(const Read& read, int64_t channels) const {
    if (read.kind == Read::kMove) return ChannelLinksOf(*read.node, scope_, model_);
    if (read.kind != Read::kLastResidual) return std::vector<ChannelLink>{};
    const std::string& sum = read.layer->group.output();
    if ((*model_.ShapeOf(sum))[1] != channels) return std::nullopt;
    return std::vector<ChannelLink>{{read.layer->group.residual, sum, 0, 0, channels}};
  }

  // Only a depthwise kernel takes a per-axis quantizer. ONNX Runtime fails on one that it can fuse
  // into a QLinearConv, so an activation that it does not fuse must stand on either side.
  bool CanVaryZeroPoint(const QuantizedValue& value) const {
    const auto stays_apart = [](const Layer& layer) {
      const Activation::Kind kind = layer.group.activation.kind;
      return kind != Activation::kNone && kind != Activation::kClip;
    };
    const auto writer = static_layers_.find(scope_.index.Producer(value.name));
    return plan_.format == ModelFormat::kQdq && plan_.target != Target::kTensorRt &&
           value.is_stored && writer != static_layers_.end() && writer->second->is_convolution() &&
           stays_apart(*writer->second) && std::ranges::all_of(value.reads, [&](const Read& read) {
             return read.kind == Read::kLayer && read.layer->geometry.is_depthwise() &&
                    stays_apart(*read.layer);
           });
  }

  void NumberChannels(Site& site) const {
    std::map<std::string, int64_t> firsts;
    std::vector<int64_t> counts;
    int64_t total = 0;
    for (QuantizedValue& value : site.values) {
      counts.push_back(ChannelCount(value, site.values.size() == 1));
      if (counts.back() == 0) return;
      firsts[value.name] = total;
      total += counts.back();
    }
    DisjointSets sets(total);
    for (size_t i = 0; i < counts.size(); ++i) {
      for (const Read& read : site.values[i].reads) {
        const auto links = LinksOf(read, counts[i]);
        if (!links) return;
        for (const ChannelLink& link : *links) {
          for (int64_t c = 0; c < link.count; ++c)
            sets.Join(firsts.at(link.from) + link.from_first + c,
                      firsts.at(link.to) + link.to_first + c);
        }
      }
    }
    std::vector<int64_t> numbers(total, -1);
    for (size_t i = 0; i < counts.size(); ++i) {
      for (int64_t c = 0; c < counts[i]; ++c) {
        int64_t& number = numbers[sets.Find(firsts[site.values[i].name] + c)];
        if (number < 0) number = site.channel_count++;
        site.values[i].channels.push_back(number);
      }
    }
    site.can_vary_zero_point = site.values.size() == 1 && CanVaryZeroPoint(site.values[0]) &&
                               site.settings.scheme == Scheme::kAsymmetric &&
                               site.settings.bits == 8;
    site.can_shift =
        site.values.size() == 1 && std::ranges::all_of(site.values[0].reads, [](const Read& read) {
          return read.kind == Read::kShapeOnly ||
                 (read.kind == Read::kLayer && !read.layer->is_padded());
        });
  }

  const Scope& scope_;
  const FloatModel& model_;
  const QuantPlan& plan_;
  const std::set<const Node*> fused_;
  const std::set<std::string> maps_;
  std::set<std::string> moved_inputs_;
  std::map<const Node*, const Layer*> static_layers_;  // By each node of their groups.
  std::set<std::string> decided_;
  std::map<std::string, QuantizedValue> values_;
  std::vector<std::string> order_;
};

}  // namespace

std::vector<Site> PlaceQuantizers(const Scope& scope, const FloatModel& model,
                                  const QuantPlan& plan) {
  return Placer(scope, model, plan).Place();
}

bool IsMeasured(const QuantizedValue& value) {
  return std::ranges::any_of(value.reads, [](const Read& read) {
    return read.kind != Read::kMove && read.kind != Read::kShapeOnly;
  });
}

bool CommutesWithScaling(const FusionGroup& group) {
  const Activation& activation = group.activation;
  const bool is_relu =
      activation.kind == Activation::kClip && activation.alpha == 0 && std::isinf(activation.beta);
  return (is_relu || activation.kind == Activation::kNone ||
          activation.kind == Activation::kLeakyRelu) &&
         !group.residual_last && group.post_scale.empty() && group.post_shift.empty();
}

}  // namespace octet::internal
