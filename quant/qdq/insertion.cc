#include "quant/qdq/insertion.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/base/rounding.h"
#include "graph/ir/builder.h"
#include "graph/passes/dead_code.h"
#include "graph/passes/precision.h"
#include "quant/qdq/weights.h"

namespace octet::internal {
namespace {

// Empty vectors stand for ones.
std::vector<float> Ratios(const std::vector<float>& dividends, const std::vector<float>& divisors) {
  std::vector<float> ratios = dividends;
  if (!divisors.empty()) ratios.resize(divisors.size(), 1);
  for (size_t i = 0; i < divisors.size(); ++i) ratios[i] /= divisors[i];
  if (std::ranges::all_of(ratios, [](float ratio) { return ratio == 1; })) ratios.clear();
  return ratios;
}

Tensor ZeroPoints(std::vector<int32_t> levels, int offset, DType dtype) {
  for (int32_t& level : levels) level += offset;
  return Cast(MakeVector(levels), dtype);
}

struct Shared {
  const FloatModel& model;
  const QuantPlan& plan;
  Parameters& parameters;
  NamePool names;
};

class Rewriter {
 public:
  Rewriter(const Graph& source, Shared& shared)
      : shared_(shared),
        plan_(shared.plan),
        scope_(shared.model.ScopeOf(source)),
        graph_(source),
        builder_(graph_, shared.names) {
    graph_.nodes.clear();
    for (Site& site : PlaceQuantizers(scope_, shared.model, plan_)) {
      Quantizer quantizer = shared.parameters.QuantizerFor(site);
      sites_.push_back({std::move(site), std::move(quantizer)});
    }
    for (const QuantizedSite& site : sites_) {
      for (const QuantizedValue& value : site.site.values) {
        places_[value.name] = {&value, &site.quantizer};
        for (const Read& read : value.reads) reads_[read.node].push_back(read);
      }
    }
    for (const Layer& layer : scope_.layers) {
      if (!plan_.Of(layer).is_int8()) continue;
      for (const Node* node : layer.group.nodes) layers_[node] = &layer;
    }
  }

  absl::StatusOr<Graph> Rewrite() && {
    for (const Node& node : scope_.graph().nodes) {
      const auto layer = layers_.find(&node);
      if (layer == layers_.end()) {
        OCTET_RETURN_IF_ERROR(RewriteOther(node));
      } else if (&node == layer->second->group.nodes.back()) {
        // Only by the group's last node is its residual sure to exist.
        OCTET_RETURN_IF_ERROR(
            WithContext(RewriteGroup(*layer->second), Describe(layer->second->node())));
      }
    }
    for (const Port& port : graph_.outputs) Float(port.name);
    return std::move(graph_);
  }

 private:
  struct Place {
    const QuantizedValue* value;
    const Quantizer* quantizer;
  };
  // A value that was computed with its channels multiplied, under another name.
  struct Scaled {
    std::string name;
    std::vector<float> multipliers;
    int axes_after_channels = 0;
  };

  std::vector<float> MultipliersOf(const std::string& value) const {
    const auto place = places_.find(value);
    if (place == places_.end()) return {};
    return Quantizer::For(*place->second.value, place->second.quantizer->multipliers);
  }

  bool IsStored(const std::string& value) const {
    return places_.contains(value) && places_.at(value).value->is_stored;
  }

  std::string WithChannels(const char* op, const std::string& value,
                           const std::vector<float>& constants, int axes_after,
                           const std::string& hint) {
    if (constants.empty()) return value;
    return builder_.Add(op, {value, ChannelConstant(constants, axes_after, hint)}, hint);
  }

  std::string ChannelConstant(const std::vector<float>& constants, int axes_after,
                              const std::string& hint) {
    Shape shape(axes_after + 1, 1);
    shape[0] = static_cast<int64_t>(constants.size());
    return builder_.Constant(hint + "_by", MakeTensor(shape, constants));
  }

  // Returns the name under which to write the value.
  std::string WriteScaled(const std::string& value, std::vector<float> multipliers,
                          int axes_after) {
    if (multipliers.empty()) return value;
    return (scaled_[value] = {shared_.names.Take(value + "/scaled"), std::move(multipliers),
                              axes_after})
        .name;
  }

  // Makes sure that the value exists under its own name.
  void Float(const std::string& value) {
    const auto found = scaled_.find(value);
    if (found == scaled_.end() || !restored_.insert(value).second) return;
    const Scaled& scaled = found->second;
    std::vector<float> inverse = scaled.multipliers;
    for (float& multiplier : inverse) multiplier = 1 / multiplier;
    builder_.AddWriting(
        "Mul",
        {scaled.name, ChannelConstant(inverse, scaled.axes_after_channels, value + "/unscaled")},
        {value});
  }

  const std::pair<std::string, std::string>& ConstantsOf(const Quantizer& quantizer,
                                                         const std::string& hint) {
    const auto [entry, is_new] = constants_.try_emplace(&quantizer);
    if (is_new) {
      const DType dtype = plan_.activation_type();
      const bool per_axis = !quantizer.zero_points.empty();
      const Tensor zero_points =
          ZeroPoints(per_axis ? quantizer.zero_points : std::vector{quantizer.zero_point},
                     dtype == DType::kInt8 ? -128 : 0, dtype);
      const Shape shape = per_axis ? zero_points.shape() : Shape{};
      entry->second = {
          builder_.Constant(hint + "/scale",
                            MakeTensor(shape, std::vector(zero_points.size(), quantizer.scale))),
          builder_.Constant(hint + "/zero_point", zero_points.Reshaped(shape))};
    }
    return entry->second;
  }

  std::string Dequantized(const std::string& value) {
    if (const auto found = dequantized_.find(value); found != dequantized_.end())
      return found->second;
    const auto [quantized, quantizer] = places_.at(value);
    const int axes_after = quantized->axes_after_channels;
    Scaled source{value};
    if (quantized->is_stored && scaled_.contains(value)) {
      source = scaled_[value];
    } else {
      Float(value);
    }
    std::string x =
        WithChannels("Mul", source.name, Ratios(MultipliersOf(value), source.multipliers),
                     axes_after, value + "/balanced");
    x = WithChannels("Add", x, Quantizer::For(*quantized, quantizer->shifts), axes_after,
                     value + "/shifted");
    if (quantizer->high - quantizer->low < 254 && !moved_.contains(value)) {
      const auto bound = [&](int32_t level, const char* suffix) {
        return builder_.Constant(
            value + suffix, MakeScalar<float>((level - quantizer->zero_point) * quantizer->scale));
      };
      x = builder_.Add("Clip", {x, bound(quantizer->low, "/low"), bound(quantizer->high, "/high")},
                       value + "/clipped");
    }
    const auto& [scale, zero_point] = ConstantsOf(*quantizer, value);
    x = builder_.Add("QuantizeLinear", {x, scale, zero_point}, value + "/quantized");
    return dequantized_[value] =
               builder_.Add("DequantizeLinear", {x, scale, zero_point}, value + "/dequantized");
  }

  const Read* ReadAt(const Node& node, size_t input) {
    const std::vector<Read>& reads = reads_[&node];
    const auto read = std::ranges::find(reads, input, &Read::input);
    return read == reads.end() ? nullptr : &*read;
  }

  // The name under which a node reads one of its inputs.
  std::string Input(const Node& node, size_t input) {
    if (ReadAt(node, input) != nullptr) return Dequantized(node.input(input));
    Float(node.input(input));
    return node.input(input);
  }

  absl::Status RewriteOther(const Node& source) {
    Node node = source;
    for (size_t i = 0; i < node.inputs.size(); ++i) node.inputs[i] = Input(source, i);
    for (auto& [name, attribute] : node.op.attributes) {
      auto* subgraph = std::get_if<Subgraph>(&attribute);
      if (subgraph == nullptr) continue;
      for (const std::string& value : CapturedValues(**subgraph)) Float(value);
      OCTET_ASSIGN_OR_RETURN(Graph rewritten, Rewriter(**subgraph, shared_).Rewrite());
      *subgraph = std::make_shared<Graph>(std::move(rewritten));
    }
    if (!reads_[&source].empty()) PassScalesOn(reads_[&source].front(), node);
    graph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  void PassScalesOn(const Read& read, Node& node) {
    const std::string& input = read.node->input(read.input);
    const int axes_after = places_.at(input).value->axes_after_channels;
    if (read.kind == Read::kMove) {
      for (std::string& output : node.outputs) {
        moved_.insert(output);
        output = WriteScaled(output, MultipliersOf(output), axes_after);
      }
    } else if (read.kind == Read::kGlobalPool) {
      node.outputs[0] = WriteScaled(node.output(), MultipliersOf(input), axes_after);
    } else if (read.kind == Read::kGate) {
      const bool along_channels =
          IsStored(node.output()) &&
          places_.at(node.output()).value->axes_after_channels == axes_after;
      const std::vector<float> wanted =
          along_channels ? MultipliersOf(node.output()) : std::vector<float>{};
      std::string& gate = node.inputs[1 - read.input];
      gate = WithChannels("Mul", gate, Ratios(wanted, MultipliersOf(input)), axes_after,
                          gate + "/balanced");
      node.outputs[0] = WriteScaled(node.output(), wanted, axes_after);
    }
  }

  // The residual's multipliers, which the layer must match; or else those that its output needs,
  // which then cost nothing: that is cross-layer equalization.
  std::vector<float> OutputMultipliers(const Layer& layer) {
    const FusionGroup& group = layer.group;
    if (!CommutesWithScaling(group)) return {};
    if (!group.residual.empty()) {
      const bool quantized = std::ranges::any_of(group.nodes, [this](const Node* node) {
        return std::ranges::count(reads_[node], Read::kResidual, &Read::kind) > 0;
      });
      return quantized ? MultipliersOf(group.residual) : std::vector<float>{};
    }
    const bool absorbs = IsStored(group.output()) &&
                         plan_.Of(layer).weight.granularity == Granularity::kPerChannel &&
                         places_.at(group.output()).value->axes_after_channels ==
                             static_cast<int>(layer.geometry.kernel.size());
    return absorbs ? MultipliersOf(group.output()) : std::vector<float>{};
  }

  // Returns the names of the levels, the scales and the zero points.
  std::vector<std::string> WeightConstants(const FrozenTensor& weights, const Layer& layer,
                                           const std::string& hint) {
    const DType dtype = weights.levels.dtype();
    Tensor scales = MakeVector(weights.scales);
    Tensor zero_points = ZeroPoints(weights.zero_points, dtype == DType::kUint8 ? 128 : 0, dtype);
    if (plan_.Of(layer).weight.granularity == Granularity::kPerTensor) {
      scales = Clone(scales.Reshaped({}));
      zero_points = Clone(zero_points.Reshaped({}));
    }
    return {builder_.Constant(hint + "/quantized", weights.levels),
            builder_.Constant(hint + "/scale", scales),
            builder_.Constant(hint + "/zero_point", zero_points)};
  }

  std::string Dequantize(std::vector<std::string> constants, int64_t axis,
                         const std::string& hint) {
    Operator op("DequantizeLinear");
    if (graph_.Constant(constants[1])->rank() > 0) op.Set("axis", axis);
    return builder_.Add(std::move(op), std::move(constants), hint + "/dequantized");
  }

  std::string BiasInput(const Layer& layer, const FrozenLayer& frozen, float input_scale) {
    const std::string hint = layer.name() + "/bias";
    if (plan_.target == Target::kTensorRt) return builder_.Constant(hint, MakeVector(frozen.bias));
    std::vector<float> scales = frozen.weights[0].scales;
    std::vector<int32_t> levels;
    for (size_t c = 0; c < scales.size(); ++c) {
      scales[c] *= input_scale;
      levels.push_back(RoundAndSaturate(frozen.bias[c] / scales[c], 0, -INT32_MAX, INT32_MAX));
    }
    const bool per_tensor = plan_.Of(layer).weight.granularity == Granularity::kPerTensor;
    const Tensor scale = per_tensor ? MakeScalar(scales[0]) : MakeVector(scales);
    return Dequantize(
        {builder_.Constant(hint + "/quantized", MakeVector(levels)),
         builder_.Constant(hint + "/scale", scale),
         builder_.Constant(hint + "/zero_point", Tensor(DType::kInt32, scale.shape()))},
        0, hint);
  }

  // For a table or a recurrent layer.
  void RewriteWeightsOnly(const Layer& layer, const FrozenLayer& frozen) {
    Node node = layer.node();
    for (size_t i = 0; i < node.inputs.size(); ++i) node.inputs[i] = Input(layer.node(), i);
    for (size_t i = 0; i < frozen.weights.size(); ++i) {
      std::string& input = node.inputs[layer.kind == Layer::kEmbedding ? 0 : i + 1];
      input =
          Dequantize(WeightConstants(frozen.weights[i], layer, input), OutputAxis(layer), input);
    }
    graph_.nodes.push_back(std::move(node));
  }

  // Writes the layer with its whole bias, and returns how many of the group's nodes that replaces.
  size_t RewriteLayer(const Layer& layer, const FrozenLayer& frozen, const LayerScaling& scaling) {
    const Node* bias_node = layer.group.bias.empty() ? nullptr : layer.group.nodes[1];
    const std::string output =
        WriteScaled((bias_node != nullptr ? *bias_node : layer.node()).output(),
                    scaling.output_multipliers, layer.geometry.kernel.size());
    Node node = layer.node();
    const std::string hint = node.input(1);
    const std::vector<std::string> constants = WeightConstants(frozen.weights[0], layer, hint);
    node.inputs = {Input(layer.node(), 0)};
    if (plan_.Of(layer).is_static()) {
      node.op.attributes.erase("alpha");
      node.op.attributes.erase("beta");
      node.inputs.push_back(Dequantize(constants, OutputAxis(layer), hint));
    } else {
      node.op = Operator("DynamicLinear").Set("per_row", int64_t{1});
      node.inputs.insert(node.inputs.end(), constants.begin(), constants.end());
    }
    const bool bias_follows =
        !frozen.bias.empty() && (node.Is("MatMul") || node.Is("DynamicLinear"));
    if (!frozen.bias.empty() && !bias_follows)
      node.inputs.push_back(BiasInput(layer, frozen, scaling.input_scale));
    if (bias_node != nullptr && !bias_follows) node.Absorb(*bias_node);
    const std::string product =
        bias_follows ? shared_.names.Take(layer.node().output() + "/product") : output;
    node.outputs = {product};
    graph_.nodes.push_back(std::move(node));
    if (bias_follows) {
      const std::string bias = builder_.Constant(layer.name() + "/bias", MakeVector(frozen.bias));
      Node& sum = builder_.AddWriting("Add", {product, bias}, {output});
      if (bias_node != nullptr) sum.name = bias_node->name;
    }
    return bias_node != nullptr ? 2 : 1;
  }

  absl::Status RewriteGroup(const Layer& layer) {
    LayerScaling scaling;
    if (ReadAt(layer.node(), 0) != nullptr) {
      const auto [value, quantizer] = places_.at(layer.input());
      scaling = {quantizer->scale, MultipliersOf(layer.input()),
                 Quantizer::For(*value, quantizer->shifts), OutputMultipliers(layer), quantizer};
      OCTET_REQUIRE(scaling.output_multipliers.empty() ||
                        std::ssize(scaling.output_multipliers) == layer.output_channels(),
                    "the statistics do not fit its shape; calibrate again with data");
    }
    OCTET_ASSIGN_OR_RETURN(const FrozenLayer frozen, shared_.parameters.Freeze(layer, scaling));
    if (layer.kind == Layer::kEmbedding || layer.kind == Layer::kRecurrent) {
      RewriteWeightsOnly(layer, frozen);
      return absl::OkStatus();
    }
    const std::vector<const Node*>& nodes = layer.group.nodes;
    const size_t replaced = RewriteLayer(layer, frozen, scaling);
    std::string result = graph_.nodes.back().output();
    const auto axes_after = static_cast<int>(layer.geometry.kernel.size());
    for (size_t i = replaced; i < nodes.size(); ++i) {
      std::vector<float> multipliers = scaling.output_multipliers;
      if (std::ranges::count(reads_[nodes[i]], Read::kLastResidual, &Read::kind) > 0) {
        multipliers = MultipliersOf(layer.group.residual);
        result =
            WithChannels("Mul", result, multipliers, axes_after, absl::StrCat(result, "/balanced"));
      }
      Node node = *nodes[i];
      for (size_t k = 0; k < node.inputs.size(); ++k)
        node.inputs[k] = node.inputs[k] == nodes[i - 1]->output() ? result : Input(*nodes[i], k);
      result = node.outputs[0] = WriteScaled(node.output(), std::move(multipliers), axes_after);
      graph_.nodes.push_back(std::move(node));
    }
    return absl::OkStatus();
  }

  Shared& shared_;
  const QuantPlan& plan_;
  const Scope& scope_;
  Graph graph_;
  GraphBuilder builder_;
  std::vector<QuantizedSite> sites_;
  std::map<std::string, Place> places_;
  std::map<const Node*, std::vector<Read>> reads_;
  std::map<const Node*, const Layer*> layers_;  // The int8 layers, by each node of their groups.
  std::map<const Quantizer*, std::pair<std::string, std::string>> constants_;
  std::map<std::string, Scaled> scaled_;
  std::map<std::string, std::string> dequantized_;
  std::set<std::string> restored_;
  std::set<std::string> moved_;
};

}  // namespace

std::vector<float> Quantizer::For(const QuantizedValue& value, const std::vector<float>& of_site) {
  std::vector<float> entries;
  if (of_site.empty()) return entries;
  for (const int64_t channel : value.channels) entries.push_back(of_site[channel]);
  return entries;
}

absl::StatusOr<Graph> InsertQuantizers(const FloatModel& model, const QuantPlan& plan,
                                       Parameters& parameters) {
  Shared shared{model, plan, parameters, NamePool(model.graph())};
  OCTET_ASSIGN_OR_RETURN(Graph graph, Rewriter(model.graph(), shared).Rewrite());
  OCTET_RETURN_IF_ERROR(EditEachGraph(graph, [](Graph& each) {
    RemoveDeadCode(each);
    return absl::OkStatus();
  }));
  ConvertToBFloat16(graph, [&plan](const Node& node) {
    const auto layer = plan.layers.find(node.name);
    return layer != plan.layers.end() && layer->second.precision == Precision::kBFloat16;
  });
  return graph;
}

}  // namespace octet::internal
