// CachedAttention, which engine/generation puts in the place of an attention over a cache.
#include "kernels/transformer/cached_attention.h"

#include "engine/lowering/transformer.h"

namespace octet::internal {

View HeadsOf(Lowering& lowering, const std::string& value, const Heads& heads) {
  View view = lowering.Plain(value);
  if (view.format.strides.back() != 1)
    view = lowering.builder().InOrder(view, RowMajorOrder(view.format.rank()));
  if (!heads.merged) return view;
  const Shape strides = view.format.strides;
  view.format.shape = heads.Split();
  view.format.strides = {strides[0], heads.depth, strides[1], 1};
  return view;
}

View InStoredForm(const View& view, const Heads& heads) {
  return heads.merged ? *view.Transposed({0, 2, 1, 3}).Reshaped(heads.Stored()) : view;
}

bool LowerCachedAttention(Lowering& lowering, const Node& node) {
  const auto heads_of = [&](const std::string& value, std::string_view count) {
    return *ParseHeads(lowering.Type(value), node.op.Int(count));
  };
  const auto operand = [&](const std::string& value, std::string_view count) {
    return value.empty() ? View() : HeadsOf(lowering, value, heads_of(value, count));
  };
  PlanBuilder& builder = lowering.builder();
  const View query = operand(node.input(0), "q_num_heads");
  const View key = operand(node.input(2), "kv_num_heads");
  const View value = operand(node.input(3), "kv_num_heads");
  const View call = lowering.Get(node.input(1)).Sliced(0, node.op.Int("call"), 1);
  const Heads heads = heads_of(node.output(), "q_num_heads");
  const View output = builder.Allocate(Format::Dense(DType::kFloat32, heads.Split(), {0, 2, 1, 3}));
  builder.AddStep(MakeCachedAttention({query.format, key.format, value.format, output.format},
                                      builder.context()),
                  {query, key, value, call}, {output});
  lowering.Define(node.output(), InStoredForm(output, heads));
  return true;
}

}  // namespace octet::internal
