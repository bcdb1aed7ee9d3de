// Attention and RotaryEmbedding.
#ifndef OCTET_GRAPH_OPS_ATTENTION_H_
#define OCTET_GRAPH_OPS_ATTENTION_H_

#include "graph/ops/definition.h"

namespace octet::internal {

// The inputs of Attention.
enum AttentionInput {
  kAttentionQuery,
  kAttentionKey,
  kAttentionValue,
  kAttentionMask,
  kAttentionPastKey,
  kAttentionPastValue,
  kAttentionKeyCounts,
};

// An operand of either form, [batch, heads, length, depth] or [batch, length, heads * depth].
struct Heads {
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t length = 0;
  int64_t depth = 0;
  bool merged = false;  // The second form.

  Shape Stored() const;
  // The shape of the first form, and the strides that read the operand so.
  Shape Split() const { return {batch, heads, length, depth}; }
  Shape Strides() const;
};

// `heads` matters only for an operand of rank 3.
absl::StatusOr<Heads> ParseHeads(const Tensor& operand, int64_t heads);

struct AttentionShape {
  Heads query;
  Heads key;  // These two without the past.
  Heads value;
  Heads output;
  int64_t past = 0;
  float scale = 1;

  Shape Scores() const { return {query.batch, query.heads, query.length, past + key.length}; }
};

absl::StatusOr<AttentionShape> ParseAttention(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_ATTENTION_H_
