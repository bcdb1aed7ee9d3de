// ONNX's Attention operator without a cache, on the fused attention kernel.
#include <algorithm>
#include <limits>

#include "engine/lowering/transformer.h"
#include "graph/ops/attention.h"

namespace octet::internal {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

// The causal mask is a constant of the plan, so its size is bounded.
constexpr int64_t kMaxCausalScores = 1 << 24;

bool CanFuse(const Node& node, Inputs types, const AttentionShape& shape) {
  const Operator& op = node.op;
  const Tensor& mask = types[kAttentionMask];
  const auto is_named = [](const std::string& output) { return !output.empty(); };
  const bool plain_mask =
      !mask.defined() || ((mask.dtype() == DType::kBool || mask.dtype() == DType::kFloat32) &&
                          mask.rank() > 0 && mask.shape().back() == shape.key.length);
  return types[kAttentionQuery].dtype() == DType::kFloat32 &&
         types[kAttentionValue].dtype() == DType::kFloat32 && shape.key.length > 0 && plain_mask &&
         std::none_of(node.outputs.begin() + 1, node.outputs.end(), is_named) &&
         !types[kAttentionPastKey].defined() && !types[kAttentionKeyCounts].defined() &&
         // Shared heads are repeated, which a few queries would not repay.
         (shape.key.heads == shape.query.heads || shape.key.heads == 1 ||
          shape.query.length >= 8) &&
         op.Float("softcap") == 0 && op.Int("left_window_size", -1) < 0 &&
         op.Int("right_window_size", -1) < 0 &&
         (op.Int("is_causal") == 0 || shape.query.length <= kMaxCausalScores / shape.key.length);
}

// A row-major operand as [batch, `count` heads, length, depth].
View SplitHeads(View view, const Heads& heads, int64_t count) {
  view.format.shape = heads.Split();
  view.format.strides = heads.Strides();
  view = view.BroadcastTo({heads.batch, count, heads.length, heads.depth});
  view.format.strides.back() = 1;
  return view;
}

Tensor CausalMask(int64_t queries, int64_t keys) {
  Tensor mask(DType::kFloat32, {queries, keys});
  for (int64_t i = 0; i < std::min(queries, keys); ++i)
    std::fill_n(mask.data<float>() + i * keys + i + 1, keys - i - 1, kHidden);
  return mask;
}

// What to add to the scores; undefined if nothing.
View MaskOf(Lowering& lowering, const Node& node, const AttentionShape& shape) {
  PlanBuilder& builder = lowering.builder();
  const bool causal = node.op.Int("is_causal") != 0;
  const auto order = [&] {
    return builder.AddConstant(causal ? CausalMask(shape.query.length, shape.key.length)
                                      : MakeScalar(0.0F));
  };
  if (node.input(kAttentionMask).empty()) return causal ? order() : View();
  View given = lowering.Plain(node.input(kAttentionMask));
  if (given.dtype() == DType::kBool)
    return builder.AddPortable("Where",
                               {given, order(), builder.AddConstant(MakeScalar(kHidden))})[0];
  return causal ? builder.AddPortable("Add", {given, order()})[0] : given;
}

}  // namespace

bool LowerAttentionOperator(Lowering& lowering, const Node& node) {
  const std::vector<Tensor> types = lowering.InputTypes(node);
  const AttentionShape shape = *ParseAttention(node.op, types);
  if (!CanFuse(node, types, shape)) return false;
  const auto operand = [&](AttentionInput index, const Heads& heads) {
    View view = lowering.Plain(node.input(index));
    if (heads.merged || view.format.strides.back() != 1 || heads.heads != shape.query.heads) {
      view = lowering.builder().InOrder(view, RowMajorOrder(view.format.rank()));
      if (heads.heads == 1 || heads.heads == shape.query.heads)
        return SplitHeads(view, heads, shape.query.heads);
      const Shape grouped = {heads.batch, heads.heads, shape.query.heads / heads.heads,
                             heads.length, heads.depth};
      view = *SplitHeads(view, heads, heads.heads)
                  .Reshaped({heads.batch, heads.heads, 1, heads.length, heads.depth});
      view = *lowering.builder()
                  .InOrder(view.BroadcastTo(grouped), RowMajorOrder(5))
                  .Reshaped({heads.batch, shape.query.heads, heads.length, heads.depth});
      view.format.strides.back() = 1;
    }
    return view;
  };
  const View query = operand(kAttentionQuery, shape.query);
  const View key = operand(kAttentionKey, shape.key);
  const View value = operand(kAttentionValue, shape.value);
  View mask = MaskOf(lowering, node, shape);
  if (mask.defined()) mask = mask.BroadcastTo(shape.Scores());
  // The heads lie side by side, as the layer that follows reads them.
  const View output = lowering.builder().Allocate(
      Format::Dense(DType::kFloat32, shape.output.Split(), {0, 2, 1, 3}));
  const AttentionSpec spec{query.format,  key.format,  value.format, mask.format,
                           output.format, shape.scale, {},           true};
  AddAttentionStep(lowering, spec, {query, key, value, mask}, output, node.output());
  lowering.Define(node.output(),
                  shape.output.merged
                      ? *output.Transposed({0, 2, 1, 3}).Reshaped(shape.output.Stored())
                      : output);
  return true;
}

}  // namespace octet::internal
