#include "toolkit/train/optimizer.h"

#include <algorithm>
#include <cmath>

#include "Eigen/Core"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

using Floats = Eigen::Map<Eigen::ArrayXf>;

constexpr double kDefaultSgdRate = 1e-3;
// Adam's steps ignore the size of the gradient, so one rate cannot suit both a scale of 1e-4 and
// one of 1. A scale moves by this many learning rates of itself.
constexpr double kScaleRates = 10;
// The number of inputs at which a layer takes the relative rate as it is. The changes of a wider
// layer's weights add up to more, so each is smaller.
constexpr double kPlainFanIn = 256;
constexpr float kLeastOffsetSize = 0.1F;
constexpr int64_t kRun = 2048;

Floats RunOf(Tensor& tensor, int64_t first, int64_t count) {
  return {tensor.data<float>() + first, count};
}

std::vector<float> SizesOf(const Variable& variable) {
  Tensor value = variable.value;
  const auto root_mean_square = [&](int64_t first, int64_t count) {
    return std::sqrt(RunOf(value, first, count).square().mean());
  };
  const float whole = root_mean_square(0, value.size());
  if (variable.role != Variable::kWeight)
    return {value.rank() == 2 && value.shape()[0] > 1 ? whole : std::max(whole, kLeastOffsetSize)};
  const int64_t fan_in = value.size() / value.shape()[variable.output_axis];
  const auto damping =
      static_cast<float>(std::min(1.0, std::sqrt(kPlainFanIn / static_cast<double>(fan_in))));
  if (whole == 0) return {kLeastOffsetSize * damping};
  if (variable.output_axis != 0) return {whole * damping};
  std::vector<float> sizes;
  for (int64_t first = 0; first < value.size(); first += fan_in)
    sizes.push_back(root_mean_square(first, fan_in) * damping);
  return sizes;
}

// The elements of one run, and their state.
struct Run {
  Floats value;
  Floats gradient;
  Floats first_moment;
  Floats second_moment;
  float rate;
  float decay;
};

void StepSgd(const OptimizerOptions& options, Run run) {
  const auto gradient = run.gradient + run.decay * run.value;
  const auto momentum = static_cast<float>(options.momentum);
  if (momentum != 0) run.first_moment = momentum * run.first_moment + gradient;
  if (momentum == 0) {
    run.value -= run.rate * gradient;
  } else if (options.nesterov) {
    run.value -= run.rate * (gradient + momentum * run.first_moment);
  } else {
    run.value -= run.rate * run.first_moment;
  }
}

// `unbias` holds the corrections of the first moment and of the second one's root.
void StepAdam(const OptimizerOptions& options, std::pair<float, float> unbias, Run run) {
  const auto gradient = run.gradient + run.decay * run.value;
  run.first_moment += static_cast<float>(1 - options.beta1) * (gradient - run.first_moment);
  run.second_moment +=
      static_cast<float>(1 - options.beta2) * (gradient.square() - run.second_moment);
  run.value -= run.rate * unbias.first * run.first_moment /
               (run.second_moment.sqrt() * unbias.second + static_cast<float>(options.epsilon));
}

}  // namespace

Optimizer::Optimizer(const OptimizerOptions& options, double relative_rate,
                     const Variables& variables, double rounding_share)
    : options_(options),
      relative_rate_(options.learning_rate ? *options.learning_rate * kScaleRates : relative_rate),
      rounding_share_(rounding_share) {
  if (options.learning_rate || options.kind == OptimizerKind::kSgd) return;
  for (const Variable& variable : variables) sizes_[variable.name] = SizesOf(variable);
}

std::vector<float> Optimizer::RatesOf(const Variable& variable) const {
  const bool adam = options_.kind != OptimizerKind::kSgd;
  std::vector<float> sizes;
  if (adam && variable.role == Variable::kScale) {
    sizes = ToFloats(variable.value);
  } else if (adam && variable.role == Variable::kZeroPoint) {
    sizes = {1};
  } else if (options_.learning_rate || !adam) {
    return {static_cast<float>(options_.learning_rate.value_or(kDefaultSgdRate))};
  } else {
    sizes = sizes_.at(variable.name);
  }
  const bool decides_rounding =
      variable.role == Variable::kWeight || variable.role == Variable::kScale;
  for (float& size : sizes)
    size *= static_cast<float>(relative_rate_ * (decides_rounding ? rounding_share_ : 1));
  return sizes;
}

void Optimizer::Step(const Clock& clock, Variables& variables) const {
  const auto factor = static_cast<float>(RateFactor(options_, clock));
  const bool adam = options_.kind != OptimizerKind::kSgd;
  const std::pair<float, float> unbias = {
      1 / (1 - std::pow(options_.beta1, clock.step + 1)),
      1 / std::sqrt(1 - std::pow(options_.beta2, clock.step + 1))};
  for (Variable& variable : variables) {
    if (!variable.learned || !variable.gradient.defined()) continue;
    const Shape& shape = variable.value.shape();
    if ((adam || options_.momentum != 0) && !variable.first_moment.defined())
      variable.first_moment = Tensor(DType::kFloat32, shape);
    if (adam && !variable.second_moment.defined())
      variable.second_moment = Tensor(DType::kFloat32, shape);
    const bool quantizer =
        variable.role == Variable::kScale || variable.role == Variable::kZeroPoint;
    const float decay = quantizer ? 0 : static_cast<float>(options_.weight_decay);
    const std::vector<float> rates = RatesOf(variable);
    const int64_t length = variable.value.size() / std::ssize(rates);
    const int64_t runs = CeilDiv(length, kRun);
    ParallelFor(std::ssize(rates) * runs, static_cast<double>(std::min(length, kRun)),
                [&](int64_t task, int64_t end, int) {
                  for (; task < end; ++task) {
                    const int64_t offset = task % runs * kRun;
                    const auto of = [&](Tensor& tensor) {
                      return tensor.defined() ? RunOf(tensor, task / runs * length + offset,
                                                      std::min(kRun, length - offset))
                                              : Floats(nullptr, 0);
                    };
                    Run run{of(variable.value),          of(variable.gradient),
                            of(variable.first_moment),   of(variable.second_moment),
                            rates[task / runs] * factor, decay};
                    if (options_.kind == OptimizerKind::kAdamW && decay != 0)
                      run.value *= 1 - run.rate * std::exchange(run.decay, 0);
                    if (adam) {
                      StepAdam(options_, unbias, run);
                    } else {
                      StepSgd(options_, run);
                    }
                  }
                });
  }
}

}  // namespace octet::internal
