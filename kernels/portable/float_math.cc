#include "kernels/portable/float_math.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "Eigen/Core"
#include "unsupported/Eigen/SpecialFunctions"

namespace octet::internal {
namespace {

constexpr int kLanes = 8;
using Lanes = Eigen::Array<float, kLanes, 1>;

// The tail is padded, since Eigen's scalar functions round differently from its vector ones.
template <typename Function>
[[gnu::flatten]] void MapLanes(const float* x, float* y, int64_t count, Function function) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const bool whole = i + kLanes <= count;
    Lanes lanes = Lanes::Zero();
    if (whole) {
      lanes = Lanes::Map(x + i);
    } else {
      std::copy(x + i, x + count, lanes.data());
    }
    const Lanes result = function(lanes);
    if (whole) {
      Lanes::Map(y + i) = result;
    } else {
      std::copy_n(result.data(), count - i, y + i);
    }
  }
}

template <auto kFunction>
void MapWith(const float* x, float* y, int64_t count) {
  MapLanes(x, y, count, kFunction);
}

// Like std::max and std::min, Eigen's return their first operand if it is NaN.
Lanes Clamp(const Lanes& x, float low, float high) { return x.max(low).min(high); }

}  // namespace

FloatArrayFunction FindFloatArrayFunction(std::string_view type) {
  static constexpr std::pair<std::string_view, FloatArrayFunction> kTable[] = {
      {"Abs", MapWith<[](const Lanes& x) -> Lanes { return x.abs(); }>},
      {"Cos", MapWith<[](const Lanes& x) -> Lanes { return x.cos(); }>},
      {"Erf", MapWith<[](const Lanes& x) -> Lanes { return x.erf(); }>},
      {"Exp", MapWith<[](const Lanes& x) -> Lanes { return x.exp(); }>},
      {"Neg", MapWith<[](const Lanes& x) -> Lanes { return -x; }>},
      {"Reciprocal", MapWith<[](const Lanes& x) -> Lanes { return 1 / x; }>},
      {"Sin", MapWith<[](const Lanes& x) -> Lanes { return x.sin(); }>},
      {"Sqrt", MapWith<[](const Lanes& x) -> Lanes { return x.sqrt(); }>},
  };
  for (const auto& [name, function] : kTable) {
    if (name == type) return function;
  }
  return nullptr;
}

void ActivateFloats(const Activation& activation, const float* x, float* y, int64_t count) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto map = [&](auto function) { MapLanes(x, y, count, function); };
  switch (activation.kind) {
    case Activation::kNone:
      return map([](const Lanes& v) { return v; });
    case Activation::kClip:
      return map([=](const Lanes& v) { return Clamp(v, alpha, beta); });
    case Activation::kLeakyRelu:
      return map([=](const Lanes& v) -> Lanes { return v.max(0.0F) + alpha * v.min(0.0F); });
    case Activation::kSigmoid:
      return map([](const Lanes& v) -> Lanes { return 1 / (1 + (-v).exp()); });
    case Activation::kTanh:
      return map([](const Lanes& v) -> Lanes { return v.tanh(); });
    case Activation::kSwish:
      return map([=](const Lanes& v) -> Lanes { return v / (1 + (-alpha * v).exp()); });
    case Activation::kHardSigmoid:
      return map([=](const Lanes& v) { return Clamp(alpha * v + beta, 0, 1); });
    case Activation::kHardSwish:
      return map([](const Lanes& v) -> Lanes { return v * Clamp(v / 6 + 0.5F, 0, 1); });
    case Activation::kGelu:
      return map([](const Lanes& v) -> Lanes {
        return 0.5F * v * (1 + (v * (1 / std::numbers::sqrt2_v<float>)).erf());
      });
    case Activation::kGeluTanh:
      return map([](const Lanes& v) -> Lanes {
        return 0.5F * v * (1 + (0.7978845608F * (v + 0.044715F * v * v * v)).tanh());
      });
  }
}

}  // namespace octet::internal
