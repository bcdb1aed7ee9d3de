#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "graph/passes/arithmetic.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// min(max(input, low), high)
struct Clamp {
  std::string input;
  float low = -kInfinity;
  float high = kInfinity;
};

std::optional<Clamp> AsClamp(const Rewriter& r, const Node* node) {
  if (node == nullptr) return std::nullopt;
  if (node->Is("Relu")) return Clamp{node->input(0), 0};
  if (node->Is("Clip")) {
    const std::optional<float> low = node->input(1).empty() ? -kInfinity : r.Scalar(node->input(1));
    const std::optional<float> high = node->input(2).empty() ? kInfinity : r.Scalar(node->input(2));
    return low && high && *low <= *high ? std::optional(Clamp{node->input(0), *low, *high})
                                        : std::nullopt;
  }
  if (!node->Is("Min") && !node->Is("Max")) return std::nullopt;
  for (size_t i : {0, 1}) {
    const std::optional<float> bound = r.ScalarOperand(*node, i);
    if (!bound || std::isnan(*bound)) continue;
    return node->Is("Max") ? Clamp{node->inputs[1 - i], *bound}
                           : Clamp{node->inputs[1 - i], -kInfinity, *bound};
  }
  return std::nullopt;
}

// Two clamps in a row, or a Min or Max with a constant, become one Clip or Relu.
bool RecognizeClip(Rewriter& r, Node& node) {
  std::optional<Clamp> clamp = AsClamp(r, &node);
  if (!clamp) return false;
  Parts parts;
  const Node* earlier = r.SoleProducer(clamp->input);
  if (const std::optional<Clamp> inner = AsClamp(r, earlier)) {
    clamp = Clamp{inner->input, std::clamp(inner->low, clamp->low, clamp->high),
                  std::clamp(inner->high, clamp->low, clamp->high)};
    parts.push_back(earlier);
  }
  const bool is_relu = clamp->low == 0 && clamp->high == kInfinity;
  if (parts.empty() && (node.Is("Relu") || (node.Is("Clip") && !is_relu))) return false;
  if (is_relu) return r.Replace(node, "Relu", {clamp->input}, parts);
  std::vector<std::string> inputs = {
      clamp->input, clamp->low == -kInfinity ? "" : r.AddConstant(MakeScalar(clamp->low))};
  if (clamp->high != kInfinity) inputs.push_back(r.AddConstant(MakeScalar(clamp->high)));
  return r.Replace(node, "Clip", inputs, parts);
}

// clip(a x + b, 0, n) / n, where `clip` is the node itself if n is 1.
bool RecognizeHardSigmoid(Rewriter& r, Node& node, const Node* clip, double coefficient,
                          Parts parts) {
  const std::optional<Clamp> clamp = AsClamp(r, clip);
  if (!clamp || clamp->low != 0 || !IsNear(coefficient * clamp->high, 1)) return false;
  const Affine affine = ReadAffine(r, clamp->input);
  const auto alpha = static_cast<float>(affine.slope / clamp->high);
  const auto beta = static_cast<float>(affine.offset / clamp->high);
  if (!IsNear(beta, 0.5) || !std::isfinite(alpha)) return false;
  Append(parts, affine.parts);
  parts.push_back(clip);
  return r.Replace(node, {"HardSigmoid", {{"alpha", alpha}, {"beta", beta}}}, {affine.input},
                   parts);
}

// The activation x * (slope * core(...) + offset), if it is one.
std::optional<Operator> GatedActivation(const Rewriter& r, const std::string& x, const Node& core,
                                        double slope, double offset, Parts& parts) {
  const auto reads = [&](const std::vector<double>& coefficients) {
    return IsPolynomial(r, core.input(0), x, coefficients, parts);
  };
  if (IsNear(slope, 0.5) && IsNear(offset, 0.5)) {
    const double gain = std::sqrt(2 / std::numbers::pi);
    if (core.Is("Erf") && reads({0, 1 / std::numbers::sqrt2})) return "Gelu";
    if (core.Is("Tanh") && reads({0, gain, 0, gain * 0.044715}))
      return Operator("Gelu", {{"approximate", "tanh"}});
  }
  if (offset != 0) return std::nullopt;
  if (const std::optional<Clamp> clamp = AsClamp(r, &core)) {
    if (clamp->low == 0 && clamp->high == 6 && IsNear(slope, 1.0 / 6) && reads({3, 1}))
      return "HardSwish";
  }
  if (slope != 1) return std::nullopt;
  if (core.Is("HardSigmoid") && core.input(0) == x &&
      IsNear(core.op.Float("alpha", 0.2F), 1.0 / 6) && IsNear(core.op.Float("beta", 0.5F), 0.5))
    return "HardSwish";
  if (!core.Is("Sigmoid")) return std::nullopt;
  if (core.input(0) == x) return "Swish";
  const Affine argument = ReadAffine(r, core.input(0));
  if (argument.input != x || argument.offset != 0) return std::nullopt;
  Append(parts, argument.parts);
  return Operator("Swish", {{"alpha", static_cast<float>(argument.slope)}});
}

bool RecognizeProduct(Rewriter& r, Node& node) {
  const Term term = ReadTerm(r, node.output());
  if (!term.divisors.empty()) return false;
  if (term.factors.size() == 1)
    return RecognizeHardSigmoid(r, node, r.SoleProducer(term.factors[0]), term.coefficient,
                                term.parts);
  if (term.factors.size() != 2) return false;
  for (size_t i : {0, 1}) {
    const std::string& x = term.factors[i];
    const Affine gate = ReadAffine(r, term.factors[1 - i]);
    const Node* core = r.SoleProducer(gate.input);
    if (core == nullptr) continue;
    Parts found = {core};
    const std::optional<Operator> activation = GatedActivation(
        r, x, *core, term.coefficient * gate.slope, term.coefficient * gate.offset, found);
    if (!activation) continue;
    Parts parts = term.parts;
    Append(parts, gate.parts);
    Append(parts, found);
    return r.Replace(node, *activation, {x}, parts);
  }
  return false;
}

}  // namespace

bool RecognizeActivations(Graph& graph, PassContext& context) {
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    if (node.Is("Mul") || node.Is("Div")) return RecognizeProduct(r, node);
    const bool merged = RecognizeClip(r, node);
    return (node.Is("Clip") && RecognizeHardSigmoid(r, node, &node, 1, {})) || merged;
  });
}

}  // namespace octet::internal
