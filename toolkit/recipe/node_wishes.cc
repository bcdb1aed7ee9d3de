#include "toolkit/recipe/node_wishes.h"

#include <algorithm>

namespace octet::internal {
namespace {

bool IsInteger(const std::string& dtype) { return dtype.ends_with("int8"); }

}  // namespace

void NodeWishes::Add(const Tree& wishes, Reach reach) {
  if (reach == kModel && !capability_.is_layer()) return;
  for (const Tree& tensor : wishes.items) {
    TensorSettings& settings = tensor.key == "weight" ? rule_.weight : rule_.activation;
    if (const std::optional<int> bits = BitsOf(tensor); bits && reach != kModel)
      settings.bits = bits;
    for (const Tree& wish : tensor.items) {
      // The model's activation algorithm is a setting of its own, which a flag can override.
      if (reach == kModel && (capability_.Values(tensor.key, wish.key).empty() ||
                              (tensor.key == "activation" && wish.key == "algorithm")))
        continue;
      wishes_[{tensor.key, wish.key}] = {&wish, reach};
    }
  }
}

std::optional<NodeRule> NodeWishes::Rule() && {
  rule_.precision = ChoosePrecision();
  bool says_something = rule_.precision.has_value();
  for (const auto& [tensor, settings] :
       {std::pair{"weight", &rule_.weight}, {"activation", &rule_.activation}}) {
    const Tree scheme = Choice(tensor, "scheme");
    CopyChoice(scheme.text == "asym_float" ? Tree::Text("asym") : scheme, kSchemes,
               settings->scheme);
    CopyChoice(Choice(tensor, "granularity"), kGranularities, settings->granularity);
    CopyChoice(Choice(tensor, "algorithm"), kRangeMethods, settings->method);
    says_something = says_something || settings->scheme || settings->granularity ||
                     settings->method || settings->bits;
  }
  return says_something ? std::optional(std::move(rule_)) : std::nullopt;
}

NodeWishes::Words NodeWishes::Possible(const std::string& tensor, const std::string& key) const {
  const auto found = wishes_.find({tensor, key});
  return found == wishes_.end() ? Words()
                                : capability_.Intersect(tensor, *found->second.first, notes_);
}

Tree NodeWishes::Choice(const std::string& tensor, const std::string& key) const {
  const Words values = Possible(tensor, key);
  return values.empty() || values == capability_.Values(tensor, key) ? Tree()
                                                                     : Tree::Text(values[0]);
}

std::optional<Precision> NodeWishes::ChoosePrecision() const {
  std::optional<Precision> precision;
  bool insists_on_int8 = false;
  for (const std::string tensor : {"weight", "activation"}) {
    const Words dtypes = Possible(tensor, "dtype");
    if (dtypes.empty()) continue;
    if (std::ranges::none_of(dtypes, IsInteger) && precision != Precision::kFloat32)
      precision = dtypes[0] == "bf16" ? Precision::kBFloat16 : Precision::kFloat32;
    insists_on_int8 = insists_on_int8 || (std::ranges::all_of(dtypes, IsInteger) &&
                                          wishes_.at({tensor, "dtype"}).second == kNode);
  }
  if (precision || !insists_on_int8 || approach_ == Approach::kAuto) return precision;
  return approach_ == Approach::kDynamic ? Precision::kInt8Dynamic : Precision::kInt8Static;
}

std::optional<int> BitsOf(const Tree& tensor) {
  if (tensor["bits"]) return tensor["bits"].integer();
  if (tensor["bit"]) return tensor["bit"].items[0].integer() + 1;
  return std::nullopt;
}

}  // namespace octet::internal
