#include "quant/qdq/plan.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "quant/qdq/cost_model.h"
#include "quant/qdq/matching.h"

namespace octet::internal {
namespace {

absl::Status CheckBits(std::optional<int> bits, std::string_view what) {
  OCTET_REQUIRE(!bits || (*bits >= 2 && *bits <= 8), what, " bits must be 2 to 8, not ", *bits);
  return absl::OkStatus();
}

// Why the layer's input has no calibrated range; empty if it has one.
std::string WhyNoRange(const Layer& layer, const FloatModel& model) {
  if (model.statistics().samples == 0) return "there is no calibration data";
  if (layer.is_nested && model.StatisticsOf(layer.group.output()) == nullptr)
    return "its branch never ran during calibration";
  const TensorStatistics* input = model.StatisticsOf(layer.input());
  if (input == nullptr) return "its input had no finite values during calibration";
  return input->min() == 0 && input->max() == 0 ? "its input was zero throughout calibration" : "";
}

// Gives the layer that precision if it can have it, and otherwise float and the reason.
void Request(Precision precision, const Layer& layer, const FloatModel& model, LayerPlan& plan) {
  plan.precision = precision;
  plan.reason.clear();
  if (!plan.is_int8()) return;
  if (!layer.obstacle.empty()) return plan.KeepFloat(layer.obstacle);
  if (layer.kind == Layer::kEmbedding) return;
  if (!plan.is_static()) {
    if (!layer.can_be_dynamic())
      plan.KeepFloat("a convolution needs static quantization, with data");
  } else if (!layer.can_be_static()) {
    plan.KeepFloat("a recurrent layer needs dynamic quantization; use --approach auto");
  } else if (std::string reason = WhyNoRange(layer, model); !reason.empty()) {
    plan.KeepFloat(std::move(reason));
  }
}

LayerPlan DefaultPlan(const Layer& layer, const FloatModel& model, const QuantSettings& settings) {
  LayerPlan plan;
  Request(
      settings.approach == Approach::kDynamic ? Precision::kInt8Dynamic : Precision::kInt8Static,
      layer, model, plan);
  if (settings.approach == Approach::kAuto && !plan.is_int8() && layer.can_be_dynamic() &&
      settings.target != Target::kTensorRt)
    Request(Precision::kInt8Dynamic, layer, model, plan);
  plan.weight.bits = settings.weight_bits;
  plan.weight.method = settings.effort == Effort::kFast ? RangeMethod::kMinMax : RangeMethod::kAuto;
  plan.activation.bits = settings.activation_bits;
  plan.activation.method = settings.method;
  if (settings.target == Target::kTensorRt) plan.activation.scheme = Scheme::kSymmetric;
  if (layer.geometry.is_depthwise() && settings.format == ModelFormat::kQdq)
    plan.activation.granularity = Granularity::kPerChannel;
  if (settings.target == Target::kPortable && layer.kind != Layer::kEmbedding)
    plan.safe_group = FastestGroupSize(layer.geometry);
  return plan;
}

// The layers at the ends are small, and suffer most from few bits. A model of few layers has no
// middle, so there the option holds for all.
void KeepEndsAtEightBits(const FloatModel& model, QuantPlan& plan) {
  std::vector<const Layer*> layers = model.layers();
  std::erase_if(layers, [](const Layer* layer) { return !layer->can_be_static(); });
  if (layers.size() < 3) return;
  for (const Layer* layer : {layers.front(), layers.back()})
    plan.layers[layer->name()].weight.bits = 8;
}

void ApplyRule(const NodeRule& rule, const Layer& layer, const FloatModel& model, LayerPlan& plan) {
  Override(rule.weight, plan.weight);
  Override(rule.activation, plan.activation);
  if (!rule.precision) return;
  Request(*rule.precision, layer, model, plan);
  plan.pinned = true;
  if (plan.precision == *rule.precision && !plan.is_int8()) plan.reason = "as requested";
}

absl::Status ApplyRule(const NodeRule& rule, const FloatModel& model, QuantPlan& plan) {
  std::vector<const Node*> nodes;
  if (rule.match.empty()) {
    for (const Layer* layer : model.layers()) nodes.push_back(&layer->node());
  } else {
    OCTET_ASSIGN_OR_RETURN(nodes, MatchNodes(model.graph(), rule.match));
  }
  std::unordered_map<const Node*, const Layer*> layers;
  for (const Layer* layer : model.layers()) layers[&layer->node()] = layer;
  for (const Node* node : nodes) {
    if (layers.contains(node)) {
      ApplyRule(rule, *layers[node], model, plan.layers[node->name]);
    } else if (rule.precision == Precision::kFloat32 || rule.precision == Precision::kBFloat16) {
      plan.other_nodes[node->name] = *rule.precision;
    } else if (rule.precision) {
      plan.other_nodes.erase(node->name);
    }
  }
  return absl::OkStatus();
}

// Smallest first, for as long as the share in int8 allows. A model that is small throughout is
// thus quantized, as asked.
void KeepUnprofitableLayersFloat(const FloatModel& model, QuantPlan& plan) {
  if (model.statistics().shapes.empty()) return;
  std::vector<const Layer*> layers = model.layers();
  std::ranges::stable_sort(layers, {}, &Layer::multiply_adds);
  double nanoseconds = 0;
  double allowance = 0;
  for (const Layer* layer : layers) {
    nanoseconds += FloatNanoseconds(*layer);
    if (plan.layers[layer->name()].is_int8())
      allowance += (1 - kLeastInt8Share) * layer->multiply_adds;
  }
  for (const Layer* layer : layers) {
    LayerPlan& entry = plan.layers[layer->name()];
    const std::string_view reason =
        entry.is_int8() && !entry.pinned ? WhyNotWorthInt8(*layer, nanoseconds) : "";
    if (reason.empty() || layer->multiply_adds == 0 || layer->multiply_adds > allowance) continue;
    allowance -= layer->multiply_adds;
    entry.KeepFloat(std::string(reason));
  }
}

absl::Status CheckWeightOnly(const QuantSettings& settings) {
  const auto check_bits = [](int bits) {
    OCTET_REQUIRE(bits == 4 || bits == 8,
                  "--approach weight-only takes weights of 4 or 8 bits, not ", bits);
    return absl::OkStatus();
  };
  OCTET_RETURN_IF_ERROR(check_bits(settings.weight_bits));
  const int size = settings.group_size;
  OCTET_REQUIRE(size >= 16 && size <= 256 && std::has_single_bit(static_cast<unsigned>(size)),
                "the group size must be 16, 32, 64, 128 or 256, not ", size);
  OCTET_REQUIRE(settings.method == RangeMethod::kAuto && settings.activation_bits == 8 &&
                    !settings.types && settings.format == ModelFormat::kQdq &&
                    settings.target != Target::kTensorRt,
                "--approach weight-only stores no quantized activations; leave out --method, "
                "--activation-bits, --types, --format and --target tensorrt");
  for (const NodeRule& rule : settings.rules) {
    OCTET_RETURN_IF_ERROR(check_bits(rule.weight.bits.value_or(8)));
    const TensorSettings& input = rule.activation;
    const Precision precision = rule.precision.value_or(Precision::kWeightOnly);
    OCTET_REQUIRE((precision == Precision::kWeightOnly || precision == Precision::kFloat32) &&
                      !rule.weight.granularity && !rule.weight.method && !input.scheme &&
                      !input.granularity && !input.method && !input.bits,
                  "with --approach weight-only, a rule may only keep a layer in fp32, or set the "
                  "bits and the scheme of its weights");
  }
  return absl::OkStatus();
}

}  // namespace

void Override(const TensorSettings& settings, TensorPlan& plan) {
  plan.scheme = settings.scheme.value_or(plan.scheme);
  plan.granularity = settings.granularity.value_or(plan.granularity);
  plan.method = settings.method.value_or(plan.method);
  plan.bits = settings.bits.value_or(plan.bits);
}

absl::Status CheckSettings(const QuantSettings& settings) {
  if (settings.approach == Approach::kWeightOnly) return CheckWeightOnly(settings);
  OCTET_REQUIRE(
      settings.group_size == QuantSettings().group_size &&
          std::ranges::count(settings.rules, Precision::kWeightOnly, &NodeRule::precision) == 0,
      "a group size and the precision weight-only need --approach weight-only");
  OCTET_RETURN_IF_ERROR(CheckBits(settings.weight_bits, "weight"));
  OCTET_RETURN_IF_ERROR(CheckBits(settings.activation_bits, "activation"));
  OCTET_REQUIRE(settings.percentile > 50 && settings.percentile <= 100,
                "the percentile must be above 50 and at most 100, not ", settings.percentile);
  bool dynamic = settings.approach == Approach::kDynamic;
  bool asymmetric = false;
  for (const NodeRule& rule : settings.rules) {
    OCTET_RETURN_IF_ERROR(CheckBits(rule.weight.bits, "weight"));
    OCTET_RETURN_IF_ERROR(CheckBits(rule.activation.bits, "activation"));
    OCTET_REQUIRE(rule.weight.method != RangeMethod::kPercentile &&
                      rule.weight.method != RangeMethod::kEntropy,
                  "the range method for weights must be auto, minmax or mse");
    dynamic = dynamic || rule.precision == Precision::kInt8Dynamic;
    asymmetric = asymmetric || rule.weight.scheme == Scheme::kAsymmetric ||
                 rule.activation.scheme == Scheme::kAsymmetric;
  }
  OCTET_REQUIRE(settings.approach != Approach::kDynamic || settings.activation_bits == 8,
                "dynamic quantization has 8-bit activations; for fewer bits use --approach static");
  if (settings.target != Target::kTensorRt) return absl::OkStatus();
  OCTET_REQUIRE(settings.types.value_or(IntegerTypes::kS8S8) == IntegerTypes::kS8S8 &&
                    settings.format == ModelFormat::kQdq && !dynamic && !asymmetric,
                "TensorRT takes only static, symmetric s8s8 models in the qdq format; drop the "
                "setting that says otherwise, or choose another target");
  return absl::OkStatus();
}

absl::StatusOr<QuantPlan> MakePlan(const FloatModel& model, const QuantSettings& settings) {
  OCTET_RETURN_IF_ERROR(CheckSettings(settings));
  OCTET_REQUIRE(settings.approach != Approach::kWeightOnly,
                "--approach weight-only cannot be tuned or trained; use `octet calibrate`");
  const bool thorough = settings.effort != Effort::kFast;
  QuantPlan plan{
      .target = settings.target,
      .format = settings.format,
      .types = settings.chosen_types(),
      .percentile = settings.percentile,
      .algorithms = {
          .balance_channels = thorough, .correct_bias = thorough, .error_feedback = thorough}};
  for (const Layer* layer : model.layers())
    plan.layers[layer->name()] = DefaultPlan(*layer, model, settings);
  KeepEndsAtEightBits(model, plan);
  for (const NodeRule& rule : settings.rules) OCTET_RETURN_IF_ERROR(ApplyRule(rule, model, plan));
  for (const std::string& match : settings.keep_float) {
    OCTET_REQUIRE(!match.empty(),
                  "--keep-float needs a node name, operator type or regular expression");
    OCTET_RETURN_IF_ERROR(
        WithContext(ApplyRule({match, Precision::kFloat32}, model, plan), "--keep-float"));
  }
  KeepUnprofitableLayersFloat(model, plan);
  return plan;
}

double Int8Share(const FloatModel& model, const QuantPlan& plan) {
  double all = 0;
  double int8 = 0;
  for (const Layer* layer : model.layers()) {
    all += layer->multiply_adds;
    if (plan.Of(*layer).is_int8()) int8 += layer->multiply_adds;
  }
  return all > 0 ? int8 / all : 0;
}

}  // namespace octet::internal
