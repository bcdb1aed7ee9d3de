#include "toolkit/recipe/capability.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace octet::internal {
namespace {

using Words = std::vector<std::string>;

enum class Family { kAny, kDense, kRecurrent, kEmbedding, kOther };

Family FamilyOf(std::string_view type) {
  if (type.empty()) return Family::kAny;
  if (type == "Conv" || type == "ConvTranspose" || type == "Gemm" || type == "MatMul")
    return Family::kDense;
  if (type == "LSTM" || type == "GRU" || type == "RNN") return Family::kRecurrent;
  return type == "Gather" ? Family::kEmbedding : Family::kOther;
}

Words Dtypes(Family family, bool of_weight, std::optional<IntegerTypes> types) {
  const bool is_signed = of_weight ? types != IntegerTypes::kU8U8 : types == IntegerTypes::kS8S8;
  Words dtypes = {is_signed ? "int8" : "uint8"};
  if (!types) dtypes.emplace_back(is_signed ? "uint8" : "int8");
  if (family == Family::kAny || family == Family::kDense) dtypes.emplace_back("bf16");
  dtypes.emplace_back("fp32");
  return dtypes;
}

Key TensorKey(std::string_view name, Key extra) {
  return Section(name, {ChoiceKey("dtype", {"int8", "uint8", "bf16", "fp32"}).List(),
                        ChoiceKey("scheme", {"sym", "asym", "asym_float"}).List(),
                        ChoiceKey("granularity", kGranularities).List(),
                        ChoiceKey("algorithm", {"minmax", "kl", "auto", "percentile", "entropy",
                                                "mse", "placeholder"})
                            .List(),
                        IntegerKey("bits", 2, 8), std::move(extra)});
}

}  // namespace

std::vector<Key> WishKeys() {
  return {
      TensorKey("weight", NumberKey("bit", 1, 7).List()),
      TensorKey("activation", ChoiceKey("compute_dtype", {"int8", "uint8", "bf16", "fp32", "None"})
                                  .List()
                                  .Ignored("it is for PyTorch"))};
}

bool Capability::is_layer() const { return FamilyOf(type) != Family::kOther; }

Words Capability::Values(std::string_view tensor, std::string_view key) const {
  const Family family = FamilyOf(type);
  const bool of_weight = tensor == "weight";
  if (key == "dtype") return Dtypes(family, of_weight, types);
  const bool has_static_input = family == Family::kAny || family == Family::kDense;
  if (of_weight ? family == Family::kOther : !has_static_input) return {};
  if (key == "granularity")
    return of_weight ? Words{"per_channel", "per_tensor"} : Words{"per_tensor", "per_channel"};
  if (key == "algorithm")
    return of_weight ? Words{"auto", "minmax", "mse"}
                     : Words{"auto", "minmax", "kl", "entropy", "percentile", "mse"};
  if (only_symmetric) return {"sym"};
  if (!of_weight) return {"asym", "sym"};
  Words schemes = {"sym", "asym"};
  if (family == Family::kAny || family == Family::kEmbedding) schemes.emplace_back("asym_float");
  return schemes;
}

Words Capability::Intersect(std::string_view tensor, const Tree& wish, Notes& notes) const {
  Words possible = Values(tensor, wish.key);
  Words common = wish.texts();
  std::erase_if(common,
                [&](const std::string& value) { return std::ranges::count(possible, value) == 0; });
  if (!common.empty()) return common;
  notes.push_back(absl::StrCat(
      Where(wish), type.empty() ? "no layer can" : absl::StrCat(type, " cannot"), " have ", tensor,
      " ", wish.key, " [", absl::StrJoin(wish.texts(), ", "), "]",
      possible.empty() ? "; it has no such setting"
                       : absl::StrCat("; keeping [", absl::StrJoin(possible, ", "), "]")));
  return possible;
}

void Narrow(const Capability& capability, Tree& wishes, Notes& notes) {
  for (Tree& tensor : wishes.items) {
    for (const char* key : {"dtype", "scheme", "granularity", "algorithm"}) {
      if (!tensor[key]) continue;
      const Words values = capability.Intersect(tensor.key, tensor[key], notes);
      std::vector<Tree>& items = tensor.At(key).items;
      items.resize(values.size());
      std::ranges::transform(values, items.begin(), Tree::Text);
      if (values.empty()) tensor.Set(key, {});
    }
  }
}

}  // namespace octet::internal
