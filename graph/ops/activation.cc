#include "graph/ops/activation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace octet::internal {

float Activation::operator()(float x) const {
  switch (kind) {
    case kNone:
      break;
    case kClip:
      return std::min(std::max(x, alpha), beta);
    case kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kTanh:
      return std::tanh(x);
    case kSwish:
      return x / (1 + std::exp(-alpha * x));
    case kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0F, 1.0F);
    case kHardSwish:
      return x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F);
    case kGelu:
      return 0.5F * x * std::erfc(-x / std::numbers::sqrt2_v<float>);
    case kGeluTanh:
      return 0.5F * x * (1 + std::tanh(0.7978845608F * (x + 0.044715F * x * x * x)));
  }
  return x;
}

std::optional<Activation> AsActivation(const Operator& op, Inputs inputs) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto is_scalar = [](const Tensor& value) { return HasData(value) && value.size() == 1; };
  if (op.type == "Relu") return Activation{Activation::kClip, 0, kInfinity};
  if (op.type == "LeakyRelu") return Activation{Activation::kLeakyRelu, op.Float("alpha", 0.01F)};
  if (op.type == "Sigmoid") return Activation{Activation::kSigmoid};
  if (op.type == "Tanh") return Activation{Activation::kTanh};
  if (op.type == "Swish") return Activation{Activation::kSwish, op.Float("alpha", 1)};
  if (op.type == "HardSwish") return Activation{Activation::kHardSwish};
  if (op.type == "HardSigmoid")
    return Activation{Activation::kHardSigmoid, op.Float("alpha", 0.2F), op.Float("beta", 0.5F)};
  if (op.type == "Gelu")
    return Activation{op.String("approximate") == "tanh" ? Activation::kGeluTanh
                                                         : Activation::kGelu};
  if (op.type != "Clip") return std::nullopt;
  const Tensor& low = inputs[1];
  const Tensor& high = inputs[2];
  if ((low.defined() && !is_scalar(low)) || (high.defined() && !is_scalar(high)))
    return std::nullopt;
  return Activation{Activation::kClip, low.defined() ? ToFloats(low)[0] : -kInfinity,
                    high.defined() ? ToFloats(high)[0] : kInfinity};
}

}  // namespace octet::internal
