#include "graph/ops/attention.h"

#include <cmath>

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

Shape WithLength(Heads operand, int64_t length) {
  operand.length = length;
  return operand.Split();
}

absl::Status CheckMaskAndPast(const AttentionShape& shape, Inputs inputs) {
  OCTET_REQUIRE(inputs[kAttentionPastKey].defined() == inputs[kAttentionPastValue].defined(),
                "past_key and past_value come together");
  OCTET_RETURN_IF_ERROR(
      RequireShape(inputs[kAttentionPastKey], WithLength(shape.key, shape.past), "past_key"));
  OCTET_RETURN_IF_ERROR(
      RequireShape(inputs[kAttentionPastValue], WithLength(shape.value, shape.past), "past_value"));
  OCTET_RETURN_IF_ERROR(
      RequireShape(inputs[kAttentionKeyCounts], {shape.query.batch}, "nonpad_kv_seqlen"));
  // A mask may stop short of the last keys, which it then hides.
  const Tensor& mask = inputs[kAttentionMask];
  Shape covered = shape.Scores();
  if (mask.rank() > 0) covered[3] = std::min(covered[3], mask.shape().back());
  return RequireBroadcastsTo(mask, covered, "attn_mask");
}

absl::Status InferAttention(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const AttentionShape shape, ParseAttention(op, inputs));
  const int64_t keys = shape.past + shape.key.length;
  const DType dtype = inputs[kAttentionQuery].dtype();
  return SetOutputs(
      outputs,
      {Placeholder(dtype, shape.output.Stored()), Placeholder(dtype, WithLength(shape.key, keys)),
       Placeholder(inputs[kAttentionValue].dtype(), WithLength(shape.value, keys)),
       Placeholder(dtype, shape.Scores())});
}

// The engine makes it of an attention over a cache, and checks the operands with each call.
absl::Status InferCachedAttention(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(Heads output, ParseHeads(inputs[0], op.Int("q_num_heads")));
  if (inputs[3].defined()) {
    OCTET_ASSIGN_OR_RETURN(const Heads value, ParseHeads(inputs[3], op.Int("kv_num_heads")));
    output.depth = value.depth;
  }
  return SetOutputs(outputs, {Placeholder(DType::kFloat32, output.Stored())});
}

absl::Status InferRotaryEmbedding(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3, {1, 2}));
  OCTET_ASSIGN_OR_RETURN(const Heads x, ParseHeads(inputs[0], op.Int("num_heads")));
  const int64_t given = op.Int("rotary_embedding_dim");
  const int64_t rotated = given == 0 ? x.depth : given;
  OCTET_REQUIRE(rotated >= 0 && rotated <= x.depth && rotated % 2 == 0, "cannot rotate ", rotated,
                " values of a head of ", x.depth);
  const Tensor& cosines = inputs[1];
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[2], cosines.shape(), "sin_cache"));
  if (inputs[3].defined()) {
    OCTET_RETURN_IF_ERROR(RequireRank(cosines, 2, "cos_cache"));
    OCTET_RETURN_IF_ERROR(RequireShape(cosines, {cosines.shape()[0], rotated / 2}, "cos_cache"));
    OCTET_RETURN_IF_ERROR(RequireBroadcastsTo(inputs[3], {x.batch, x.length}, "position_ids"));
  } else {
    OCTET_RETURN_IF_ERROR(
        RequireBroadcastsTo(cosines, {x.batch, x.length, rotated / 2}, "cos_cache"));
  }
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), inputs[0].shape())});
}

}  // namespace

Shape Heads::Stored() const { return merged ? Shape{batch, length, heads * depth} : Split(); }

Shape Heads::Strides() const {
  if (!merged) return DenseStrides(Split());
  return {length * heads * depth, depth, heads * depth, 1};
}

absl::StatusOr<Heads> ParseHeads(const Tensor& operand, int64_t heads) {
  const Shape& shape = operand.shape();
  if (shape.size() == 4) return Heads{shape[0], shape[1], shape[2], shape[3]};
  OCTET_REQUIRE(shape.size() == 3, Describe(operand), " must have rank 3 or 4");
  OCTET_REQUIRE(heads > 0 && heads <= shape[2] && shape[2] % heads == 0, Describe(operand),
                " does not split into ", heads, " heads");
  return Heads{shape[0], heads, shape[1], shape[2] / heads, true};
}

absl::StatusOr<AttentionShape> ParseAttention(const Operator& op, Inputs inputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3, {kAttentionKey, kAttentionPastKey}));
  const Tensor& values = inputs[kAttentionValue];
  const Tensor& past = inputs[kAttentionPastValue];
  OCTET_REQUIRE(IsFloat(values.dtype()) && (!past.defined() || past.dtype() == values.dtype()),
                "V and past_value must have one float type");
  AttentionShape shape;
  OCTET_ASSIGN_OR_RETURN(shape.query, ParseHeads(inputs[kAttentionQuery], op.Int("q_num_heads")));
  OCTET_ASSIGN_OR_RETURN(shape.key, ParseHeads(inputs[kAttentionKey], op.Int("kv_num_heads")));
  OCTET_ASSIGN_OR_RETURN(shape.value, ParseHeads(values, op.Int("kv_num_heads")));
  const auto& [query, key, value] = std::tie(shape.query, shape.key, shape.value);
  OCTET_REQUIRE(key.batch == query.batch && value.batch == query.batch && key.heads > 0 &&
                    value.heads == key.heads && query.heads % key.heads == 0 &&
                    key.depth == query.depth && value.length == key.length,
                "Q ", ToString(query.Split()), ", K ", ToString(key.Split()), " and V ",
                ToString(value.Split()), " do not match");
  shape.output = query;
  shape.output.depth = value.depth;
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kFloat32, shape.output.Split()));
  if (past.rank() == 4) shape.past = past.shape()[2];
  shape.scale = op.Float("scale", 1 / std::sqrt(static_cast<float>(query.depth)));
  const int64_t mode = op.Int("qk_matmul_output_mode");
  OCTET_REQUIRE(mode >= 0 && mode <= 3, "unknown qk_matmul_output_mode ", mode);
  OCTET_RETURN_IF_ERROR(CheckMaskAndPast(shape, inputs));
  return shape;
}

Definitions AttentionDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Attention", 3, 7, 4, InferAttention,
       "is_causal:int kv_num_heads:int left_window_size:int q_num_heads:int "
       "qk_matmul_output_mode:int right_window_size:int scale:float softcap:float "
       "softmax_precision:int"},
      // The query, a table of AttentionCall, and the new keys and values.
      {"CachedAttention", 2, 4, 1, InferCachedAttention,
       "call:int! kv_num_heads:int q_num_heads:int", 0, OpDefinition::kInternal},
      {"RotaryEmbedding", 3, 4, 1, InferRotaryEmbedding,
       "interleaved:int num_heads:int rotary_embedding_dim:int"},
  };
  return kTable;
}

}  // namespace octet::internal
