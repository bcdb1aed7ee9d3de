// Attention and Einsum.
#include "graph/ops/attention.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graph/ops/einsum.h"
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

using Value = Emitter::Value;

Value SplitHeads(Emitter& e, const Value& value, const Heads& heads) {
  if (!heads.merged) return value;
  return e.Transpose(e.Reshape(value, {heads.batch, heads.length, heads.heads, heads.depth}),
                     {0, 2, 1, 3});
}

Value JoinHeads(Emitter& e, const Value& value, const Heads& heads) {
  return heads.merged ? e.Reshape(e.Transpose(value, {0, 2, 1, 3}), heads.Stored()) : value;
}

// An encoder's attention: no cache, no soft cap, and as many key heads as query heads.
void Attention(Emitter& e, Backward& b) {
  const AttentionShape shape = *ParseAttention(b.op(), b.inputs);
  if (!b.x(kAttentionPastKey).empty() || b.op().Float("softcap") != 0 ||
      shape.key.heads != shape.query.heads)
    return;
  constexpr int64_t kAfterSoftmax = 3;
  const Value weights =
      e.Emit(Operator(b.op()).Set("qk_matmul_output_mode", kAfterSoftmax), b.node.inputs, 4)[3];
  const auto flipped = [&](const Value& value) { return e.Transpose(value, {0, 1, 3, 2}); };
  const Value dy = SplitHeads(e, b.dy(), shape.output);
  const Value dweights =
      e.Emit("MatMul", {dy, flipped(SplitHeads(e, b.x(kAttentionValue), shape.value))});
  const Value dscores = e.Mul(weights, e.Sub(dweights, e.Sum(e.Mul(weights, dweights), {3})));
  const Value scaled = e.Scaled(dscores, shape.scale);
  b.dx[kAttentionQuery] = JoinHeads(
      e, e.Emit("MatMul", {scaled, SplitHeads(e, b.x(kAttentionKey), shape.key)}), shape.query);
  b.dx[kAttentionKey] = JoinHeads(
      e, e.Emit("MatMul", {flipped(scaled), SplitHeads(e, b.x(kAttentionQuery), shape.query)}),
      shape.key);
  b.dx[kAttentionValue] = JoinHeads(e, e.Emit("MatMul", {flipped(weights), dy}), shape.value);
  if (b.Wants(kAttentionMask) && b.shape(kAttentionMask).back() == shape.key.length)
    b.dx[kAttentionMask] = e.SumTo(dscores, b.shape(kAttentionMask));
}

// The same sum, with an operand and the output swapped. A diagonal has no gradient here.
void EinsteinSum(Emitter& e, Backward& b) {
  const Einsum einsum = *ParseEinsum(b.op(), b.inputs);
  if (einsum.extents.size() > 26) return;
  const auto letters = [&](std::string labels) {
    for (char& label : labels)
      label = static_cast<char>('a' +
                                std::distance(einsum.extents.begin(), einsum.extents.find(label)));
    return labels;
  };
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    const std::string& own = einsum.inputs[i];
    if (!b.Wants(i) ||
        std::ranges::any_of(own, [&](char label) { return std::ranges::count(own, label) > 1; }))
      continue;
    std::vector<std::string> terms = einsum.inputs;
    std::vector<Value> operands = b.node.inputs;
    terms[i] = einsum.output;
    operands[i] = b.dy();
    const std::string all = absl::StrJoin(terms, "");
    std::string kept = own;
    std::erase_if(kept, [&](char label) { return all.find(label) == std::string::npos; });
    for (std::string& term : terms) term = letters(term);
    const Value sum = e.Emit(
        {"Einsum", {{"equation", absl::StrJoin(terms, ",") + "->" + letters(kept)}}}, operands);
    if (!e.status().ok()) return;
    Shape shape;
    for (char label : own)
      shape.push_back(kept.find(label) == std::string::npos ? 1 : e.ShapeOf(sum)[kept.find(label)]);
    b.dx[i] = e.SumTo(e.Expand(e.Reshape(sum, shape), einsum.ShapeOf(own)), b.shape(i));
  }
}

}  // namespace

GradientRules AttentionGradients() {
  static constexpr GradientRule kTable[] = {{"Attention", Attention}, {"Einsum", EinsteinSum}};
  return kTable;
}

}  // namespace octet::internal
