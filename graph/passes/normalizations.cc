#include <algorithm>
#include <numeric>

#include "graph/passes/arithmetic.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

struct Norm {
  std::string x;
  Shape axes;
  bool centered = false;
  float epsilon = 0;
  std::string scale;  // Constants; empty where absent.
  std::string bias;
  Parts parts;
};

// The extents along `axes`; empty unless all are known.
Shape ExtentsAlong(const Rewriter& r, const std::string& x, const Shape& axes) {
  const Shape shape = *r.Info(x).shape;
  Shape extents;
  for (int64_t axis : axes) extents.push_back(shape[axis]);
  const bool usable = std::ranges::min(extents) > 0 && CheckShape(DType::kFloat32, extents).ok();
  return usable ? extents : Shape();
}

// A ReduceMean, or a ReduceSum divided by its length.
std::optional<Reduction> ReadMean(const Rewriter& r, const std::string& value) {
  if (auto mean = ReadReduction(r, value, "ReduceMean"))
    return mean->coefficient == 1 ? mean : std::nullopt;
  const std::optional<Reduction> sum = ReadReduction(r, value, "ReduceSum");
  if (!sum) return std::nullopt;
  const Shape extents = ExtentsAlong(r, sum->input, sum->axes);
  const double ratio = sum->coefficient * static_cast<double>(Product(extents));
  return !extents.empty() && std::abs(ratio - 1) < 1e-6 ? sum : std::nullopt;
}

bool IsMean(const Rewriter& r, const std::string& value, Norm& norm) {
  const std::optional<Reduction> mean = ReadMean(r, value);
  if (!mean || mean->input != norm.x || mean->axes != norm.axes) return false;
  Append(norm.parts, mean->parts);
  return true;
}

// The value whose mean square this is, with the axes set in `norm`; otherwise empty.
std::string ReadMeanSquare(const Rewriter& r, const std::string& value, Norm& norm) {
  const std::optional<Reduction> mean = ReadMean(r, value);
  if (!mean) return "";
  const Term square = ReadTerm(r, mean->input);
  if (square.factors.empty() || !square.IsSquareOf(square.factors[0])) return "";
  norm.axes = mean->axes;
  Append(norm.parts, mean->parts);
  Append(norm.parts, square.parts);
  return square.factors[0];
}

// Whether the value is x - mean(x), for the x of `norm`.
bool IsCentered(const Rewriter& r, const std::string& value, Norm& norm) {
  const Node* difference = r.Producer(value, "Sub");
  if (difference == nullptr || difference->input(0) != norm.x ||
      !IsMean(r, difference->input(1), norm))
    return false;
  Append(norm.parts, {difference});
  return LinesUp(r, difference->input(1), norm.x, norm.axes);
}

// max(mean(x^2) - mean(x)^2, 0), as Flax computes a variance.
bool ReadVarianceFromMoments(const Rewriter& r, std::string value, Norm& norm) {
  if (const Node* floor = r.Producer(value);
      floor != nullptr && (floor->Is("Relu") || floor->Is("Max"))) {
    const size_t operand = floor->Is("Max") && r.ScalarOperand(*floor, 0) == 0.0F ? 1 : 0;
    if (floor->Is("Max") && r.ScalarOperand(*floor, 1 - operand) != 0.0F) return false;
    norm.parts.push_back(floor);
    value = floor->input(operand);
  }
  const Node* difference = r.Producer(value, "Sub");
  if (difference == nullptr) return false;
  norm.x = ReadMeanSquare(r, difference->input(0), norm);
  const Term square = ReadTerm(r, difference->input(1));
  if (norm.x.empty() || square.factors.empty() || !square.IsSquareOf(square.factors[0]))
    return false;
  norm.centered = true;
  norm.parts.push_back(difference);
  Append(norm.parts, square.parts);
  return IsMean(r, square.factors[0], norm) &&
         r.Info(difference->input(0)).shape == r.Info(difference->input(1)).shape;
}

// Sets the x, axes and kind of `norm` from a variance or a mean square.
bool ReadSpread(const Rewriter& r, const std::string& value, Norm& norm) {
  const std::string squared = ReadMeanSquare(r, value, norm);
  if (squared.empty()) return ReadVarianceFromMoments(r, SkipReshape(r, value, norm.parts), norm);
  if (const Node* difference = r.Producer(squared, "Sub")) {
    Norm centered = norm;
    centered.x = difference->input(0);
    centered.centered = true;
    if (IsCentered(r, squared, centered)) {
      norm = centered;
      return true;
    }
  }
  norm.x = squared;
  return true;
}

// Reads a term of the form others * [scale] / sqrt(spread + epsilon), and leaves the others in it.
std::optional<Norm> TakeInverseDeviation(const Rewriter& r, Term& term) {
  const Node* root = term.divisors.size() == 1 ? r.Producer(term.divisors[0], "Sqrt") : nullptr;
  for (size_t i = 0; root == nullptr && term.divisors.empty() && i < term.factors.size(); ++i) {
    const Node* power = r.Producer(term.factors[i], "Pow");
    if (power == nullptr || r.ScalarOperand(*power, 1) != -0.5F) continue;
    root = power;
    term.factors.erase(term.factors.begin() + static_cast<ptrdiff_t>(i));
  }
  const Node* sum =
      root != nullptr && term.coefficient == 1 ? r.Producer(root->input(0), "Add") : nullptr;
  if (sum == nullptr) return std::nullopt;
  const size_t operand = r.ScalarOperand(*sum, 1) ? 1 : 0;
  const std::optional<float> epsilon = r.ScalarOperand(*sum, operand);
  Norm norm{.epsilon = epsilon.value_or(0), .parts = {root, sum}};
  if (!epsilon || !ReadSpread(r, sum->input(1 - operand), norm) ||
      !LinesUp(r, root->output(), norm.x, norm.axes))
    return std::nullopt;
  const auto scale = std::ranges::find_if(
      term.factors, [&](const std::string& value) { return r.Floats(value) != nullptr; });
  if (scale != term.factors.end()) {
    norm.scale = *scale;
    term.factors.erase(scale);
  }
  Append(norm.parts, term.parts);
  return norm;
}

// (x - mean) * [scale] / deviation, or x * [scale] / root mean square
std::optional<Norm> ReadQuotient(const Rewriter& r, const Node& node) {
  Term term = ReadTerm(r, node.output());
  std::optional<Norm> norm = TakeInverseDeviation(r, term);
  if (!norm || term.factors.size() != 1) return std::nullopt;
  return (norm->centered ? IsCentered(r, term.factors[0], *norm) : term.factors[0] == norm->x)
             ? norm
             : std::nullopt;
}

// x * gain + (bias - mean * gain) with gain = scale / deviation, as TensorFlow computes it.
std::optional<Norm> ReadSum(const Rewriter& r, const Node& node) {
  const Node* product = r.Producer(node.input(0), "Mul");
  const Node* shift = r.Producer(node.input(1), "Sub");
  const Node* correction = shift != nullptr ? r.Producer(shift->input(1), "Mul") : nullptr;
  if (product == nullptr || correction == nullptr || r.Floats(shift->input(0)) == nullptr)
    return std::nullopt;
  for (size_t i : {0, 1}) {
    const std::string& gain = product->input(i);
    if (std::ranges::count(correction->inputs, gain) != 1) continue;
    const std::string& mean = correction->input(correction->input(0) == gain ? 1 : 0);
    Term term = ReadTerm(r, gain);
    std::optional<Norm> norm = TakeInverseDeviation(r, term);
    if (!norm || !norm->centered || !term.factors.empty() || norm->x != product->input(1 - i) ||
        !IsMean(r, mean, *norm) || !LinesUp(r, mean, norm->x, norm->axes))
      continue;
    norm->bias = shift->input(0);
    Append(norm->parts, {product, shift, correction, &node});
    return norm;
  }
  return std::nullopt;
}

// Whether a constant varies along the normalized axes, all of them, and no others.
bool IsParameter(const Rewriter& r, const std::string& value, const Norm& norm) {
  const Tensor* constant = r.Floats(value);
  const Shape x = *r.Info(norm.x).shape;
  if (constant == nullptr || constant->shape().size() > x.size()) return false;
  Shape shape = constant->shape();
  shape.insert(shape.begin(), x.size() - shape.size(), 1);
  Shape wanted(x.size(), 1);
  for (int64_t axis : norm.axes) wanted[axis] = x[axis];
  return shape == wanted;
}

// If a node of that type alone reads `last`, beside a parameter, sets that and returns the node.
const Node* TakeParameter(const Rewriter& r, const Node* last, std::string_view type, Norm& norm,
                          std::string& parameter) {
  const Node* next = r.index().SoleConsumer(last->output(), type);
  if (next == nullptr || !parameter.empty()) return last;
  const std::string& other = next->input(next->input(0) == last->output() ? 1 : 0);
  if (!IsParameter(r, other, norm)) return last;
  parameter = other;
  norm.parts.push_back(next);
  return next;
}

bool Emit(Rewriter& r, const Node& root, Norm norm) {
  const ValueInfo x = r.Info(norm.x);
  const Shape extents = ExtentsAlong(r, norm.x, norm.axes);
  const int64_t count = std::ssize(extents);
  constexpr int64_t kMaxMadeUpScale = 1 << 20;
  if (count == 0 || Product(extents) > kMaxMadeUpScale ||
      !LinesUpAfterReshapes(r, norm.x, norm.axes, norm.parts))
    return false;
  for (const std::string& parameter : {norm.scale, norm.bias}) {
    if (!parameter.empty() && !IsParameter(r, parameter, norm)) return false;
  }
  const Node* last = norm.bias.empty() ? TakeParameter(r, &root, "Mul", norm, norm.scale) : &root;
  if (norm.centered) last = TakeParameter(r, last, "Add", norm, norm.bias);
  const bool trailing = norm.axes.front() == x.rank() - count;
  if (!trailing && (count > 1 || norm.scale.empty())) return false;

  const auto reshaped = [&](const std::string& name) {
    return r.Constant(name)->shape() == extents
               ? name
               : r.AddConstant(r.Constant(name)->Reshaped(extents));
  };
  std::vector<std::string> inputs = {
      norm.x, norm.scale.empty()
                  ? r.AddConstant(MakeTensor(extents, std::vector<float>(Product(extents), 1)))
                  : reshaped(norm.scale)};
  if (!norm.bias.empty()) inputs.push_back(reshaped(norm.bias));
  const Operator op(norm.centered ? "LayerNormalization" : "RMSNormalization",
                    {{"axis", -count}, {"epsilon", norm.epsilon}});
  Node& node = r.Mutable(*last);
  r.Replace(node, op, inputs, norm.parts);
  if (trailing) return true;
  // The operators normalize the last axes only.
  Shape to_last(x.rank());
  std::iota(to_last.begin(), to_last.end(), 0);
  std::rotate(to_last.begin() + norm.axes[0], to_last.begin() + norm.axes[0] + 1, to_last.end());
  inputs[0] = r.Add({"Transpose", {{"perm", to_last}}}, {norm.x});
  return r.Replace(node, {"Transpose", {{"perm", InversePermutation(to_last)}}},
                   {r.AddInPlaceOf(node, op, inputs)});
}

}  // namespace

bool RecognizeNormalizations(Graph& graph, PassContext& context) {
  const auto is_mean = [](const Node& node) {
    return node.Is("ReduceMean") || node.Is("ReduceSum");
  };
  if (std::ranges::none_of(graph.nodes, is_mean)) return false;
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    std::optional<Norm> norm;
    if (node.Is("Mul") || node.Is("Div")) norm = ReadQuotient(r, node);
    if (node.Is("Add")) norm = ReadSum(r, node);
    return norm && Emit(r, node, *norm);
  });
}

}  // namespace octet::internal
