// Functions of two or more broadcast tensors.
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

// Sets each wanted gradient from one that has the output's shape.
template <typename Full>
void SetEach(Emitter& e, Backward& b, const Full& full) {
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    if (b.Wants(i)) b.dx[i] = e.SumTo(full(i), b.shape(i));
  }
}

void Sum(Emitter& e, Backward& b) {
  const double share = b.node.Is("Mean") ? 1.0 / static_cast<double>(b.inputs.size()) : 1;
  SetEach(e, b, [&](size_t) { return e.Scaled(b.dy(), share); });
}

void Sub(Emitter& e, Backward& b) {
  SetEach(e, b, [&](size_t i) { return e.Scaled(b.dy(), i == 0 ? 1 : -1); });
}

void Mul(Emitter& e, Backward& b) {
  SetEach(e, b, [&](size_t i) { return e.Mul(b.x(1 - i), b.dy()); });
}

void Div(Emitter& e, Backward& b) {
  const std::string quotient = e.Div(b.dy(), b.x(1));
  SetEach(e, b, [&](size_t i) { return i == 0 ? quotient : e.Scaled(e.Mul(b.y(), quotient), -1); });
}

void Pow(Emitter& e, Backward& b) {
  SetEach(e, b, [&](size_t i) {
    if (i == 1) return e.Mul(e.Mul(b.y(), e.Emit("Log", {b.x()})), b.dy());
    const std::string exponent =
        e.Emit({"Cast", {{"to", static_cast<int64_t>(DType::kFloat32)}}}, {b.x(1)});
    return e.Mul(e.Mul(e.Emit("Pow", {b.x(), e.Sub(exponent, e.Scalar(1))}), exponent), b.dy());
  });
}

// Of equal inputs, the first takes the gradient.
void Extreme(Emitter& e, Backward& b) {
  std::string left = b.dy();
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    const std::string taken = e.Mul(e.Indicator("Equal", b.y(), b.x(i)), left);
    left = e.Sub(left, taken);
    if (b.Wants(i)) b.dx[i] = e.SumTo(taken, b.shape(i));
  }
}

void PRelu(Emitter& e, Backward& b) {
  const std::string positive = e.Emit("Greater", {b.x(), e.Scalar(0)});
  SetEach(e, b, [&](size_t i) {
    return e.Emit("Where", {positive, i == 0 ? b.dy() : e.Scalar(0), e.Mul(b.dy(), b.x(1 - i))});
  });
}

void Where(Emitter& e, Backward& b) {
  const std::string zero = e.Scalar(0);
  SetEach(e, b, [&](size_t i) {
    return e.Emit("Where", {b.x(0), i == 1 ? b.dy() : zero, i == 1 ? zero : b.dy()});
  });
}

}  // namespace

GradientRules BinaryGradients() {
  static constexpr GradientRule kTable[] = {
      {"Add", Sum},     {"Div", Div}, {"Max", Extreme}, {"Mean", Sum},
      {"Min", Extreme}, {"Mul", Mul}, {"PRelu", PRelu}, {"Pow", Pow},
      {"Sub", Sub},     {"Sum", Sum}, {"Where", Where},
  };
  return kTable;
}

}  // namespace octet::internal
