#include "toolkit/tune/variants.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "kernels/onednn/onednn.h"
#include "octet/names.h"

namespace octet::internal {
namespace {

template <typename Setting>
bool IsFixedByRule(const QuantizeOptions& options,
                   std::optional<Setting> TensorSettings::* setting) {
  return std::ranges::any_of(
      options.rules, [&](const NodeRule& rule) { return (rule.activation.*setting).has_value(); });
}

Variant FallbackTo(Precision precision) {
  return {std::string(NameIn(kPrecisions, precision)), true,
          [precision](const Layer& layer, LayerPlan& plan) {
            plan.KeepFloat("the accuracy goal needs it");
            if (layer.is_convolution() || layer.kind == Layer::kLinear) plan.precision = precision;
          }};
}

}  // namespace

std::vector<Variant> Int8Variants(const Tuner& tuner) {
  const QuantizeOptions& options = tuner.options().quantize;
  std::vector<Variant> variants;
  std::vector<RangeMethod> methods = tuner.options().methods;
  if (methods.empty() && options.method == RangeMethod::kAuto)
    methods = {RangeMethod::kMinMax, RangeMethod::kPercentile, RangeMethod::kMse,
               RangeMethod::kEntropy};
  if (!IsFixedByRule(options, &TensorSettings::method)) {
    for (RangeMethod method : methods) {
      variants.push_back({absl::StrCat(NameIn(kRangeMethods, method), " ranges"), false,
                          [method](const Layer&, LayerPlan& plan) {
                            if (plan.is_static()) plan.activation.method = method;
                          }});
    }
  }
  if (options.target == Target::kTensorRt) return variants;
  if (!IsFixedByRule(options, &TensorSettings::scheme)) {
    variants.push_back({"symmetric activations", false, [](const Layer&, LayerPlan& plan) {
                          if (plan.is_static()) plan.activation.scheme = Scheme::kSymmetric;
                        }});
  }
  variants.push_back({"weights bounded in pairs", true, [](const Layer&, LayerPlan& plan) {
                        plan.safe_group = std::min(plan.safe_group, 2);
                      }});
  variants.push_back({"dynamic ranges", true, [](const Layer& layer, LayerPlan& plan) {
                        if (!plan.is_static() || !layer.can_be_dynamic() ||
                            plan.activation.bits != 8)
                          return;
                        plan.precision = Precision::kInt8Dynamic;
                        plan.reason = "the accuracy goal needs it";
                      }});
  return variants;
}

std::vector<Variant> Fallbacks(const Tuner& tuner) {
  std::vector<Variant> variants = {FallbackTo(Precision::kFloat32)};
  if (HasNativeBFloat16() || tuner.options().objective == Objective::kSize)
    variants.push_back(FallbackTo(Precision::kBFloat16));
  return variants;
}

QuantPlan Applied(QuantPlan plan, const Variant& variant, std::span<const Layer* const> layers) {
  for (const Layer* layer : layers) variant.edit(*layer, plan.layers.at(layer->name()));
  return plan;
}

std::string Describe(const Variant& variant, std::span<const Layer* const> layers) {
  const size_t shown = std::min<size_t>(layers.size(), 2);
  const auto append_name = [](std::string* text, const Layer* layer) { *text += layer->name(); };
  return absl::StrCat(
      variant.name, " for ", absl::StrJoin(layers.first(shown), ", ", append_name),
      shown < layers.size() ? absl::StrCat(" and ", layers.size() - shown, " more") : "");
}

}  // namespace octet::internal
