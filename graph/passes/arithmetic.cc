#include "graph/passes/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/passes/partial_rules.h"

namespace octet::internal {
namespace {

// No formula that the passes know is deeper, and the bound keeps each match in constant time.
constexpr int kMaxDepth = 6;

void Multiply(const Rewriter& r, const std::string& value, bool inverted, int depth, Term& term) {
  const Node* node = depth == 0          ? r.Producer(value)
                     : depth < kMaxDepth ? r.SoleProducer(value)
                                         : nullptr;
  const float power =
      node != nullptr && node->Is("Pow") ? r.ScalarOperand(*node, 1).value_or(0) : 0;
  if (node != nullptr && (node->Is("Mul") || node->Is("Div"))) {
    for (size_t i : {0, 1}) {
      const bool divides = inverted != (i == 1 && node->Is("Div"));
      if (const std::optional<float> scalar = r.ScalarOperand(*node, i)) {
        term.coefficient *= divides ? 1.0 / *scalar : *scalar;
      } else {
        // The operand of a square has one reader, but it is still a factor as a whole.
        Multiply(r, node->inputs[i], divides,
                 node->inputs[0] == node->inputs[1] ? kMaxDepth : depth + 1, term);
      }
    }
  } else if (node != nullptr && node->Is("Reciprocal")) {
    Multiply(r, node->input(0), !inverted, depth + 1, term);
  } else if (power == 2) {
    for (int i = 0; i < 2; ++i) Multiply(r, node->input(0), inverted, kMaxDepth, term);
  } else {
    (inverted ? term.divisors : term.factors).push_back(value);
    return;
  }
  term.parts.push_back(node);
}

using Cubic = std::array<double, 4>;

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (i + j < product.size()) {
        product[i + j] += a[i] * b[j];
      } else if (a[i] * b[j] != 0) {
        return std::nullopt;
      }
    }
  }
  return product;
}

std::optional<Cubic> Combine(const Node& node, Cubic a, const Cubic& b) {
  if (node.Is("Mul")) return Times(a, b);
  if (node.Is("Add") || node.Is("Sub")) {
    for (size_t i = 0; i < a.size(); ++i) a[i] += node.Is("Add") ? b[i] : -b[i];
    return a;
  }
  if (b != Cubic{b[0]}) return std::nullopt;
  if (node.Is("Div")) return Times(a, {1 / b[0]});
  const std::optional<Cubic> square = Times(a, a);
  if (!square || b[0] == 2) return square;
  return b[0] == 3 ? Times(*square, a) : std::nullopt;
}

std::optional<Cubic> ReadCubic(const Rewriter& r, const std::string& value, const std::string& x,
                               int depth, Parts& parts) {
  if (value == x) return Cubic{0, 1};
  const Node* node = depth < kMaxDepth ? r.Producer(value) : nullptr;
  constexpr std::string_view kTypes[] = {"Add", "Div", "Mul", "Pow", "Sub"};
  if (node == nullptr || std::ranges::count(kTypes, node->op.type) == 0) return std::nullopt;
  std::optional<Cubic> operands[2];
  for (size_t i : {0, 1}) {
    const std::optional<float> scalar = r.ScalarOperand(*node, i);
    operands[i] = scalar ? Cubic{*scalar} : ReadCubic(r, node->inputs[i], x, depth + 1, parts);
    if (!operands[i]) return std::nullopt;
  }
  parts.push_back(node);
  return Combine(*node, *operands[0], *operands[1]);
}

bool IsReshape(const Node* node) {
  return node != nullptr && (node->Is("Reshape") || node->Is("Unsqueeze"));
}

}  // namespace

bool Term::IsSquareOf(const std::string& value) const {
  return coefficient == 1 && divisors.empty() && factors == std::vector{value, value};
}

Term ReadTerm(const Rewriter& r, const std::string& value) {
  Term term;
  Multiply(r, value, false, 0, term);
  return term;
}

Affine ReadAffine(const Rewriter& r, const std::string& value) {
  Affine affine{.input = value};
  while (affine.parts.size() < kMaxDepth) {
    const Node* node = r.SoleProducer(affine.input);
    if (node == nullptr || !(node->Is("Add") || node->Is("Mul") || node->Is("Div"))) break;
    const size_t operand = node->Is("Div") || r.ScalarOperand(*node, 1) ? 1 : 0;
    const std::optional<float> scalar = r.ScalarOperand(*node, operand);
    if (!scalar) break;
    if (node->Is("Add")) {
      affine.offset += affine.slope * *scalar;
    } else {
      affine.slope *= node->Is("Mul") ? *scalar : 1.0 / *scalar;
    }
    affine.input = node->inputs[1 - operand];
    affine.parts.push_back(node);
  }
  return affine;
}

bool IsPolynomial(const Rewriter& r, const std::string& value, const std::string& x,
                  const std::vector<double>& coefficients, Parts& parts) {
  const std::optional<Cubic> cubic = ReadCubic(r, value, x, 0, parts);
  Cubic wanted = {};
  std::ranges::copy(coefficients, wanted.begin());
  return cubic && std::ranges::equal(*cubic, wanted, IsNear);
}

bool IsNear(double actual, double wanted) {
  return std::abs(actual - wanted) <= 3e-4 * std::abs(wanted);
}

std::string SkipReshape(const Rewriter& r, const std::string& value, Parts& parts) {
  const Node* node = r.Producer(value);
  if (!IsReshape(node)) return value;
  parts.push_back(node);
  return node->input(0);
}

std::optional<Reduction> ReadReduction(const Rewriter& r, const std::string& value,
                                       std::string_view type) {
  Parts parts;
  const Term term = ReadTerm(r, SkipReshape(r, value, parts));
  if (term.factors.size() != 1 || !term.divisors.empty()) return std::nullopt;
  const Node* reduce = r.Producer(SkipReshape(r, term.factors[0], parts), type);
  if (reduce == nullptr) return std::nullopt;
  const std::optional<Shape> axes =
      KnownAxes(r.Info(reduce->input(1)), r.Info(reduce->input(0)).rank());
  if (!axes || axes->empty()) return std::nullopt;
  Append(parts, term.parts);
  parts.push_back(reduce);
  return Reduction{reduce->input(0), *axes, term.coefficient, parts};
}

bool LinesUp(const Rewriter& r, const std::string& value, const std::string& x, const Shape& axes) {
  std::optional<Shape> kept = r.Info(x).shape;
  if (!kept || std::ssize(*kept) <= axes.back()) return false;
  for (int64_t axis : axes) (*kept)[axis] = 1;
  return r.Info(value).shape == kept;
}

bool LinesUpAfterReshapes(const Rewriter& r, const std::string& x, const Shape& axes,
                          const Parts& parts) {
  return std::ranges::all_of(parts, [&](const Node* node) {
    if (!IsReshape(node)) return true;
    // A Reshape keeps the number of elements, which settles one unknown extent but not two.
    return LinesUp(r, node->output(), x, axes) &&
           (node->Is("Unsqueeze") || std::ranges::count(*r.Info(node->output()).shape, -1) <= 1);
  });
}

void Append(Parts& parts, const Parts& more) {
  for (const Node* node : more) {
    if (std::ranges::count(parts, node) == 0) parts.push_back(node);
  }
}

}  // namespace octet::internal
