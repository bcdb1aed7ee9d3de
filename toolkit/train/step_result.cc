#include "toolkit/train/step_result.h"

#include "quant/team/team.h"

namespace octet::internal {

absl::StatusOr<int64_t> SumOverRanks(StepResult& result, Variables& variables) {
  Team& team = Team::Current();
  if (team.size() == 1) return 0;
  // A rank that has run no call does not know which variables have a gradient or moments.
  std::vector<uint8_t> have_gradients;
  for (const Variable& variable : variables)
    have_gradients.push_back(variable.gradient.defined() ? 1 : 0);
  Parcel own = {MakeVector<double>({result.loss, result.correct, result.labels}),
                MakeVector(have_gradients)};
  for (const auto& [whole, of_call] : result.moments) {
    for (const BatchMoments& moments : of_call) {
      own.insert(own.end(), {MakeVector<int64_t>({whole, moments.count}),
                             TextTensor(moments.running_mean->name),
                             TextTensor(moments.running_variance->name),
                             MakeScalar(moments.momentum), moments.mean, moments.variance});
    }
  }
  OCTET_ASSIGN_OR_RETURN(const std::vector<Parcel> all, team.Exchange(std::move(own)));

  const bool is_stale = !result.has_gradients;
  result = {.has_gradients = true};
  for (const Parcel& parcel : all) {
    const auto* sums = parcel[0].data<double>();
    result.loss += static_cast<float>(sums[0]);
    result.correct += sums[1];
    result.labels += sums[2];
    for (size_t i = 0; i < have_gradients.size(); ++i)
      have_gradients[i] |= parcel[1].data<uint8_t>()[i];
    for (auto next = parcel.begin() + 2; next != parcel.end(); next += 6) {
      const std::vector<int64_t> numbers = ToInts(next[0]);
      result.moments[numbers[0]].push_back({variables.Find(TextOf(next[1])),
                                            variables.Find(TextOf(next[2])), *next[3].data<float>(),
                                            numbers[1], next[4], next[5]});
    }
  }
  std::vector<Tensor> gradients;
  int64_t bytes = 0;
  for (auto has_gradient = have_gradients.begin(); Variable& variable : variables) {
    if (*has_gradient++ == 0) continue;
    if (is_stale || !variable.gradient.defined())
      variable.gradient = Tensor(DType::kFloat32, variable.value.shape());
    bytes += static_cast<int64_t>(gradients.emplace_back(variable.gradient).bytes());
  }
  OCTET_RETURN_IF_ERROR(team.Sum(gradients));
  return bytes;
}

}  // namespace octet::internal
