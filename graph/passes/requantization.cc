#include <algorithm>
#include <cmath>

#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

// Whether two Q or DQ nodes have the same single scale and 8-bit zero point. Quantizing then undoes
// dequantizing exactly.
bool ShareGrid(const Rewriter& r, const Node& a, const Node& b) {
  for (size_t i : {1, 2}) {
    const Tensor* first = r.Constant(a.input(i));
    const Tensor* second = r.Constant(b.input(i));
    if (first == nullptr || second == nullptr || first->size() != 1 || !Identical(*first, *second))
      return false;
  }
  const float scale = r.Scalar(a.input(1)).value_or(0);
  return scale > 0 && std::isnormal(scale) && std::isfinite(256 * scale) &&
         IsByte(r.Constant(a.input(2))->dtype());
}

// The producer of `value`, if it is a Q or DQ of that `type` on the grid of `like`.
const Node* OnGrid(const Rewriter& r, const std::string& value, std::string_view type,
                   const Node& like) {
  const Node* producer = r.Producer(value, type);
  return producer != nullptr && ShareGrid(r, *producer, like) ? producer : nullptr;
}

bool CancelRoundTrip(Rewriter& r, Node& node) {
  const Node* dequantize =
      node.Is("QuantizeLinear") ? OnGrid(r, node.input(0), "DequantizeLinear", node) : nullptr;
  return dequantize != nullptr && r.Forward(node, {dequantize->input(0)});
}

// The operand that a node limits to constant bounds.
std::optional<size_t> ClampedOperand(const Rewriter& r, const Node& node) {
  if (node.Is("Relu")) return 0;
  if (node.Is("Clip")) {
    const auto is_fixed = [&](size_t i) {
      return node.input(i).empty() || r.Scalar(node.input(i));
    };
    return is_fixed(1) && is_fixed(2) ? std::optional(0) : std::nullopt;
  }
  if (!node.Is("Min") && !node.Is("Max")) return std::nullopt;
  if (r.ScalarOperand(node, 1)) return 0;
  return r.ScalarOperand(node, 0) ? std::optional(1) : std::nullopt;
}

// Rounding keeps order, so Q(clamp(DQ(Q(x)))) is Q(clamp(x)). TensorFlow Lite writes Relu6 so.
bool SkipRoundingBeforeClamp(Rewriter& r, const Node& quantize) {
  const Node* clamp = r.SoleProducer(quantize.input(0));
  const std::optional<size_t> operand = clamp != nullptr ? ClampedOperand(r, *clamp) : std::nullopt;
  if (!operand || r.SoleProducer(clamp->input(*operand)) == nullptr) return false;
  const Node* dequantize = OnGrid(r, clamp->input(*operand), "DequantizeLinear", quantize);
  if (dequantize == nullptr || r.SoleProducer(dequantize->input(0)) == nullptr) return false;
  const Node* earlier = OnGrid(r, dequantize->input(0), "QuantizeLinear", quantize);
  if (earlier == nullptr) return false;
  r.Mutable(*clamp).inputs[*operand] = earlier->input(0);
  return true;
}

// Whether the value is dequantized from a grid that starts at zero, or is the Min of such values.
bool IsNeverNegative(const Rewriter& r, const std::string& value) {
  const auto starts_at_zero = [&](const std::string& operand) {
    const Node* dequantize = r.Producer(operand, "DequantizeLinear");
    if (dequantize == nullptr || !ShareGrid(r, *dequantize, *dequantize)) return false;
    const Tensor& zero_point = *r.Constant(dequantize->input(2));
    return ToInts(zero_point)[0] == (zero_point.dtype() == DType::kInt8 ? -128 : 0);
  };
  const Node* min = r.Producer(value, "Min");
  return min != nullptr ? std::ranges::all_of(min->inputs, starts_at_zero) : starts_at_zero(value);
}

// Zeros are on every grid, so a Conv may read the Pad itself, and then absorb it.
bool SkipRoundingAfterPad(Rewriter& r, Node& conv) {
  const Node* dequantize = r.Producer(conv.input(0), "DequantizeLinear");
  const Node* quantize = dequantize != nullptr
                             ? OnGrid(r, dequantize->input(0), "QuantizeLinear", *dequantize)
                             : nullptr;
  const Node* pad = quantize != nullptr ? r.Producer(quantize->input(0), "Pad") : nullptr;
  if (pad == nullptr || OnGrid(r, pad->input(0), "DequantizeLinear", *quantize) == nullptr)
    return false;
  return AbsorbPadding(r, conv, *pad);
}

}  // namespace

bool RemoveRedundantQuantization(Graph& graph, PassContext& context) {
  const bool unclamped = Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    return node.Is("Relu") && IsNeverNegative(r, node.input(0)) && r.Forward(node, {node.input(0)});
  });
  const bool cancelled = Rewriter::Run(graph, context, CancelRoundTrip);
  const bool skipped = Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    if (node.Is("QuantizeLinear")) return SkipRoundingBeforeClamp(r, node);
    return node.Is("Conv") && SkipRoundingAfterPad(r, node);
  });
  return unclamped || cancelled || skipped;
}

}  // namespace octet::internal
