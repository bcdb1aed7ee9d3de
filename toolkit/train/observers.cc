#include "toolkit/train/observers.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable/evaluate.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

constexpr float kMovingAverageConstant = 0.01F;
constexpr float kUpdateableConstant = 0.001F;

void MoveTowards(float& average, double value, float constant) {
  const auto target = static_cast<float>(value);
  average = std::isnan(average) ? target : average + constant * (target - average);
}

}  // namespace

Summary Summary::Mapped(double gain, double shift) const {
  const auto [least, most] = std::minmax({gain * min + shift, gain * max + shift});
  return {count,
          least,
          most,
          gain * sum + shift * count,
          std::abs(gain) * magnitudes + std::abs(shift) * count,
          gain * gain * squares + 2 * gain * shift * sum + shift * shift * count};
}

void Summary::Merge(const Summary& other) {
  *this = {count + other.count, std::min(min, other.min),      std::max(max, other.max),
           sum + other.sum,     magnitudes + other.magnitudes, squares + other.squares};
}

absl::StatusOr<std::vector<Summary>> Summarize(const Tensor& floats, int axis, bool with_sums) {
  const AxisSplit split =
      axis < 0 ? AxisSplit({1, floats.size()}, 0) : AxisSplit(floats.shape(), axis);
  const Tensor lines = floats.Reshaped({split.outer, split.extent, split.inner});
  const Tensor axes = MakeVector(split.outer == 1   ? Shape{2}
                                 : split.inner == 1 ? Shape{0}
                                                    : Shape{0, 2});
  std::vector<Summary> summaries(split.extent, {.count = static_cast<double>(split.lines())});
  static constexpr std::pair<const char*, double Summary::*> kFields[] = {
      {"ReduceMin", &Summary::min},
      {"ReduceMax", &Summary::max},
      {"ReduceSum", &Summary::sum},
      {"ReduceL1", &Summary::magnitudes},
      {"ReduceSumSquare", &Summary::squares}};
  for (const auto& [reduction, field] : std::span(kFields).first(with_sums ? 5 : 2)) {
    OCTET_ASSIGN_OR_RETURN(const Tensor values, Apply(reduction, {lines, axes}));
    for (int64_t c = 0; c < split.extent; ++c) summaries[c].*field = values.data<float>()[c];
  }
  return summaries;
}

float FirstLsqScale(const Summary& summary, int highest) {
  return static_cast<float>(2 * summary.magnitudes / summary.count / std::sqrt(highest));
}

Observer::Observer(ObserverKind kind, int64_t channels)
    : kind_(kind), state_(MakeVector(std::vector<float>(channels * kFields, NAN))) {}

void Observer::Observe(const std::vector<Summary>& channels) {
  auto* state = state_.data<float>();
  for (const Summary& seen : channels) {
    if (kind_ == ObserverKind::kMovingAverage) {
      MoveTowards(state[kLow], seen.min, kMovingAverageConstant);
      MoveTowards(state[kHigh], seen.max, kMovingAverageConstant);
    } else {
      const double mean = seen.sum / seen.count;
      const double variance =
          std::max(seen.squares - mean * seen.sum, 0.0) / std::max(seen.count - 1, 1.0);
      MoveTowards(state[kAverage],
                  std::min(std::max(-seen.min, seen.max), mean + 4 * std::sqrt(variance)),
                  kUpdateableConstant);
      state[kLeast] = std::fmin(state[kLeast], static_cast<float>(seen.min));
    }
    state += kFields;
  }
}

void Observer::Update() {
  if (kind_ != ObserverKind::kUpdateable) return;
  for (float* state = state_.data<float>(); state != state_.data<float>() + state_.size();
       state += kFields) {
    // Levels below the least value ever seen, as after a Relu, would be wasted.
    state[kLow] = std::max(-std::abs(state[kAverage]), state[kLeast]);
    state[kHigh] = std::abs(state[kAverage]);
  }
}

}  // namespace octet::internal
