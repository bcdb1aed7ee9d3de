#include "toolkit/train/best_model.h"

#include <cmath>

namespace octet::internal {
namespace {

constexpr char kHeader[] = "best";  // The merit and the epoch.
constexpr std::string_view kValue = "best value ";
constexpr std::string_view kMetric = "best metric ";

}  // namespace

void BestModel::Offer(double merit, int64_t epoch, const Metrics& metrics,
                      const Variables& variables, Snapshot snapshot) {
  if (std::isnan(merit)) merit = -INFINITY;
  if (!empty() && merit < merit_) return;
  merit_ = merit;
  epoch_ = epoch;
  metrics_ = metrics;
  for (const Variable& variable : variables) {
    if (variable.role != Variable::kDerived)
      values_[variable.name] = Clone(ValueOf(variable, snapshot));
  }
}

void BestModel::CopyTo(Variables& variables, Snapshot snapshot) const {
  for (Variable& variable : variables) {
    if (variable.role == Variable::kDerived) continue;
    const Tensor& best = values_.at(variable.name);
    Tensor target = ValueOf(variable, snapshot);
    std::memcpy(target.data(), best.data(), best.bytes());
  }
}

void BestModel::AddState(Checkpoint& state) const {
  if (empty()) return;
  state[kHeader] = MakeVector<double>({merit_, static_cast<double>(epoch_)});
  for (const auto& [name, value] : values_) state[absl::StrCat(kValue, name)] = value;
  for (const auto& [name, value] : metrics_) state[absl::StrCat(kMetric, name)] = MakeScalar(value);
}

absl::Status BestModel::Restore(const Checkpoint& saved, const Variables& variables) {
  constexpr std::string_view kDamaged = "has a damaged best model; train from the start";
  if (!saved.contains(kHeader)) return absl::OkStatus();
  const Tensor header = Cast(saved.at(kHeader), DType::kFloat64);
  OCTET_REQUIRE(header.size() == 2, kDamaged);
  merit_ = header.data<double>()[0];
  epoch_ = ToInts(header)[1];
  for (const Variable& variable : variables) {
    if (variable.role == Variable::kDerived) continue;
    const auto found = saved.find(absl::StrCat(kValue, variable.name));
    OCTET_REQUIRE(found != saved.end() && found->second.dtype() == variable.value.dtype() &&
                      found->second.size() == variable.value.size(),
                  kDamaged);
    values_[variable.name] = found->second;
  }
  for (const auto& [key, tensor] : saved) {
    if (!key.starts_with(kMetric)) continue;
    OCTET_REQUIRE(tensor.size() == 1, kDamaged);
    metrics_[key.substr(kMetric.size())] = *Cast(tensor, DType::kFloat64).data<double>();
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
