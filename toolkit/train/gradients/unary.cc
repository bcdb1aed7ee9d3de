// Functions of one tensor, and fake quantization.
#include <numbers>

#include "graph/ops/activation.h"
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

using Value = Emitter::Value;

void Activate(Emitter& e, Backward& b) {
  const std::optional<Activation> activation = AsActivation(b.op(), b.inputs);
  if (!activation) return;
  // Where the output tells the slope, the input need not be kept, nor even written.
  const bool by_output = activation->kind == Activation::kClip ||
                         (activation->kind == Activation::kLeakyRelu && activation->alpha >= 0);
  const Operator op("ActivationGradient", {{"alpha", activation->alpha},
                                           {"beta", activation->beta},
                                           {"kind", int64_t{activation->kind}}});
  b.dx[0] = e.Emit(op, {by_output ? b.y() : b.x(), b.dy()});
}

template <Value (*kSlope)(Emitter&, const Backward&)>
void Chain(Emitter& e, Backward& b) {
  b.dx[0] = e.Mul(kSlope(e, b), b.dy());
}

Value AbsSlope(Emitter& e, const Backward& b) { return e.Emit("Sign", {b.x()}); }
Value CosSlope(Emitter& e, const Backward& b) { return e.Scaled(e.Emit("Sin", {b.x()}), -1); }
Value ExpSlope(Emitter&, const Backward& b) { return b.y(); }
Value LogSlope(Emitter& e, const Backward& b) { return e.Emit("Reciprocal", {b.x()}); }
Value NegSlope(Emitter& e, const Backward&) { return e.Scalar(-1); }
Value ReciprocalSlope(Emitter& e, const Backward& b) { return e.Scaled(e.Mul(b.y(), b.y()), -1); }
Value SinSlope(Emitter& e, const Backward& b) { return e.Emit("Cos", {b.x()}); }
Value SoftplusSlope(Emitter& e, const Backward& b) { return e.Emit("Sigmoid", {b.x()}); }
Value SqrtSlope(Emitter& e, const Backward& b) { return e.Div(e.Scalar(0.5), b.y()); }

Value ErfSlope(Emitter& e, const Backward& b) {
  return e.Scaled(e.Emit("Exp", {e.Scaled(e.Mul(b.x(), b.x()), -1)}), 2 * std::numbers::inv_sqrtpi);
}

Value SoftsignSlope(Emitter& e, const Backward& b) {
  const Value rest = e.Sub(e.Scalar(1), e.Emit("Abs", {b.y()}));
  return e.Mul(rest, rest);
}

Value MishSlope(Emitter& e, const Backward& b) {
  const Value gate = e.Emit("Tanh", {e.Emit("Softplus", {b.x()})});
  return e.Add(
      gate, e.Mul(e.Mul(b.x(), e.Emit("Sigmoid", {b.x()})), e.Sub(e.Scalar(1), e.Mul(gate, gate))));
}

// Elu, Celu and Selu: below zero, the slope is linear in the output.
Value EluSlope(Emitter& e, const Backward& b) {
  const bool selu = b.node.Is("Selu");
  const double alpha = b.op().Float("alpha", selu ? 1.67326319F : 1);
  const double gamma = b.op().Float("gamma", selu ? 1.05070102F : 1);
  const Value below =
      e.Scaled(e.Add(b.y(), e.Scalar(alpha * gamma)), b.node.Is("Celu") ? 1 / alpha : 1);
  return e.Emit("Where", {e.Emit("Greater", {b.x(), e.Scalar(0)}), e.Scalar(gamma), below});
}

void FakeQuantize(Emitter& e, Backward& b) {
  b.dx = e.Emit({"FakeQuantizeGradient", b.op().attributes}, {b.x(), b.dy(), b.x(1), b.x(2)},
                b.inputs.size());
}

}  // namespace

GradientRules UnaryGradients() {
  static constexpr GradientRule kTable[] = {
      {"Abs", Chain<AbsSlope>},
      {"Celu", Chain<EluSlope>},
      {"Clip", Activate},
      {"Cos", Chain<CosSlope>},
      {"Elu", Chain<EluSlope>},
      {"Erf", Chain<ErfSlope>},
      {"Exp", Chain<ExpSlope>},
      {"FakeQuantize", FakeQuantize},
      {"Gelu", Activate},
      {"HardSigmoid", Activate},
      {"HardSwish", Activate},
      {"LeakyRelu", Activate},
      {"Log", Chain<LogSlope>},
      {"Mish", Chain<MishSlope>},
      {"Neg", Chain<NegSlope>},
      {"Reciprocal", Chain<ReciprocalSlope>},
      {"Relu", Activate},
      {"Selu", Chain<EluSlope>},
      {"Sigmoid", Activate},
      {"Sin", Chain<SinSlope>},
      {"Softplus", Chain<SoftplusSlope>},
      {"Softsign", Chain<SoftsignSlope>},
      {"Sqrt", Chain<SqrtSlope>},
      {"Swish", Activate},
      {"Tanh", Activate},
  };
  return kTable;
}

}  // namespace octet::internal
