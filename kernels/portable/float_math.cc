#include "kernels/portable/float_math.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <utility>

#include "Eigen/Core"
#include "kernels/portable/rows.h"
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

template <auto kFunction>
void MapEach(const float* x, float* y, int64_t count) {
  MapArray(x, y, count, kFunction);
}

// Like std::max and std::min, Eigen's return their first operand if it is NaN.
Lanes Clamp(const Lanes& x, float low, float high) { return x.max(low).min(high); }

Lanes Softplus(const Lanes& x) { return x.max(0.0F) + (-x.abs()).exp().log1p(); }

// `value` 2^exponent, if that is a normal number.
float Shifted(float value, uint32_t exponent) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) + (exponent << 23));
}

// A block without extreme values takes a shorter way to the same results.
void Exponentiate(const float* x, float* y, int64_t count) {
  constexpr int64_t kBlock = 1024;
  for (; count > 0; count -= kBlock, x += kBlock, y += kBlock) {
    const int64_t length = std::min(count, kBlock);
    const bool moderate = Vectorized([=] {
      int32_t widest = 0;  // Magnitudes sort as their bits do.
#pragma omp simd reduction(max : widest)
      for (int64_t i = 0; i < length; ++i) {
        const int32_t bits = std::bit_cast<int32_t>(x[i]) & INT32_MAX;
        widest = bits > widest ? bits : widest;
      }
      return std::bit_cast<float>(widest) < 86;
    });
    if (!moderate) {
      MapArray(x, y, length, [](float value) { return BranchlessExp(value); });
      continue;
    }
    MapArray(x, y, length, [](float value) {
      const ExpParts parts = SplitExp(value);
      return Shifted(1 + parts.excess, parts.exponent);
    });
  }
}

}  // namespace

// One term is 1, so the others need only a small absolute error, which takes half the work.
double SumOfExponentials(const float* x, int64_t count, float largest) {
  if (!std::isfinite(largest)) return std::numeric_limits<double>::quiet_NaN();
  constexpr int64_t kBlock = 1024;  // Few enough terms to add in float32.
  double sum = 0;
  for (; count > 0; count -= kBlock, x += kBlock) {
    sum += FoldTerms<AddValues>(std::min(count, kBlock), 0.0F, [=](int64_t i) {
      constexpr float kRounder = 0x1.8p23F;
      // The negative power of two, up to 100. Positive numbers sort as their bits do.
      const auto bits = std::bit_cast<int32_t>((largest - x[i]) * std::numbers::log2e_v<float>);
      const auto depth = std::bit_cast<float>(std::min(bits, std::bit_cast<int32_t>(100.0F)));
      const float shifted = kRounder - depth;
      const float r = (kRounder - shifted) - depth;
      const float square = r * r;  // 2^r follows, fitted to 1e-7 over [-0.5, 0.5].
      return Shifted(
          (1 + r * 0.693146978F) + square * ((0.240222421F + r * 0.0555073376F) +
                                             square * (0.00967151361F + r * 0.00132647246F)),
          std::bit_cast<uint32_t>(shifted));
    });
  }
  return sum;
}

FloatArrayFunction FindFloatArrayFunction(std::string_view type) {
  static constexpr std::pair<std::string_view, FloatArrayFunction> kTable[] = {
      {"Abs", MapEach<[](float x) { return std::abs(x); }>},
      {"Acos", MapWith<[](const Lanes& x) -> Lanes { return x.acos(); }>},
      {"Asin", MapWith<[](const Lanes& x) -> Lanes { return x.asin(); }>},
      {"Atan", MapWith<[](const Lanes& x) -> Lanes { return x.atan(); }>},
      {"Ceil", MapWith<[](const Lanes& x) -> Lanes { return x.ceil(); }>},
      {"Cos", MapWith<[](const Lanes& x) -> Lanes { return x.cos(); }>},
      {"Erf", MapWith<[](const Lanes& x) -> Lanes { return x.erf(); }>},
      {"Exp", Exponentiate},
      {"Floor", MapWith<[](const Lanes& x) -> Lanes { return x.floor(); }>},
      {"Log", MapWith<[](const Lanes& x) -> Lanes { return x.log(); }>},
      {"Mish", MapWith<[](const Lanes& x) -> Lanes { return x * Softplus(x).tanh(); }>},

      {"Neg", MapEach<[](float x) { return -x; }>},
      {"Reciprocal", MapWith<[](const Lanes& x) -> Lanes { return 1 / x; }>},
      {"Round", MapWith<[](const Lanes& x) -> Lanes { return x.rint(); }>},
      {"Sin", MapWith<[](const Lanes& x) -> Lanes { return x.sin(); }>},
      {"Softplus", MapWith<Softplus>},
      {"Softsign", MapWith<[](const Lanes& x) -> Lanes { return x / (1 + x.abs()); }>},
      {"Sqrt", MapWith<[](const Lanes& x) -> Lanes { return x.sqrt(); }>},
      {"Tan", MapWith<[](const Lanes& x) -> Lanes { return x.tan(); }>},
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
