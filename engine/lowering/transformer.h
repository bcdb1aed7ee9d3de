// The rules for the operators of language models; see rules.h.
#ifndef OCTET_ENGINE_LOWERING_TRANSFORMER_H_
#define OCTET_ENGINE_LOWERING_TRANSFORMER_H_

#include <vector>

#include "engine/lowering/rules.h"
#include "graph/ops/attention.h"

namespace octet::internal {

// Whether the only reader of an attention's result, after any moves of its heads, rounds each row
// to 8 bits. That hides the error of 16 bits in the attention.
template <typename Index>
bool IsOnlyRoundedByRows(const Index& index, const std::string& value) {
  const Node* reader = index.SoleConsumer(value);
  while (reader != nullptr && (reader->Is("Transpose") || reader->Is("Reshape")))
    reader = index.SoleConsumer(reader->output());
  return reader != nullptr && reader->Is("DynamicLinear") && reader->op.Int("per_row", 1) != 0;
}

// attention.cc: adds the step that writes `result`, in 16 bits where that is hidden.
void AddAttentionStep(Lowering& lowering, const AttentionSpec& spec, const Operands& inputs,
                      const View& output, const std::string& result);

// blocked_layers.cc
bool LowerBlockedLinear(Lowering& lowering, const Node& node);

// cached_attention.cc
bool LowerCachedAttention(Lowering& lowering, const Node& node);
// A float operand as [batch, heads, length, depth] with a last stride of 1; and the way back, for
// one whose heads lie side by side.
View HeadsOf(Lowering& lowering, const std::string& value, const Heads& heads);
View InStoredForm(const View& view, const Heads& heads);

// rotary.cc: the operator, and x * cos + Concat(-second half of x, first half of x) * sin.
bool LowerRotaryEmbedding(Lowering& lowering, const Node& node);
void FindRotations(const Lowering& lowering, const KernelContext& context,
                   std::vector<Pattern>& patterns);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_TRANSFORMER_H_
