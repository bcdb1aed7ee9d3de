// Each rule lowers one node, and perhaps some after it, to views or fused kernels. It returns
// false, having defined nothing, to leave the node to the next rule and last to its portable
// kernel. Rules see no empty tensors, except Concat's.
#ifndef OCTET_ENGINE_LOWERING_RULES_H_
#define OCTET_ENGINE_LOWERING_RULES_H_

#include <functional>
#include <span>
#include <vector>

#include "engine/lowering/lowering.h"

namespace octet::internal {

using Rule = bool (*)(Lowering& lowering, const Node& node);

// views.cc
bool LowerReshape(Lowering& lowering, const Node& node);
bool LowerTranspose(Lowering& lowering, const Node& node);
bool LowerSlice(Lowering& lowering, const Node& node);
bool LowerSplit(Lowering& lowering, const Node& node);
bool LowerExpand(Lowering& lowering, const Node& node);
bool LowerGather(Lowering& lowering, const Node& node);
bool LowerConcat(Lowering& lowering, const Node& node);
bool LowerPad(Lowering& lowering, const Node& node);
bool LowerBlockShuffle(Lowering& lowering, const Node& node);

// elementwise.cc
bool LowerQuantize(Lowering& lowering, const Node& node);
bool LowerDequantize(Lowering& lowering, const Node& node);
bool LowerElementwise(Lowering& lowering, const Node& node);

// images.cc
bool LowerPool(Lowering& lowering, const Node& node);
bool LowerReduction(Lowering& lowering, const Node& node);
bool LowerReduceSum(Lowering& lowering, const Node& node);
bool LowerResize(Lowering& lowering, const Node& node);

// rows.cc
bool LowerNorm(Lowering& lowering, const Node& node);
bool LowerSoftmax(Lowering& lowering, const Node& node);

// matmul.cc: products of two run-time values.
bool LowerMatMul(Lowering& lowering, const Node& node);

// planes.cc
bool LowerMul(Lowering& lowering, const Node& node);
bool LowerGroupNorm(Lowering& lowering, const Node& node);

// integer_layers.cc
bool LowerConvInteger(Lowering& lowering, const Node& node);
bool LowerMatMulInteger(Lowering& lowering, const Node& node);
bool LowerDynamicQuantize(Lowering& lowering, const Node& node);

// attention_operator.cc, einsum.cc and recurrent.cc
bool LowerAttentionOperator(Lowering& lowering, const Node& node);
bool LowerEinsum(Lowering& lowering, const Node& node);
bool LowerRecurrent(Lowering& lowering, const Node& node);

// For a library above this one, while it is being loaded.
void AddRule(std::string_view type, Rule rule);

// Several nodes that become one kernel, at the place of the last of them.
struct Pattern {
  std::vector<const Node*> nodes;  // The one that names the step first, the last one last.
  std::function<void(Lowering&)> lower;
};

// attention.cc. It is matched for each shape, since its scales and reshapes may follow from that.
std::vector<Pattern> FindAttention(const Lowering& lowering,
                                   std::span<const Node* const> softmaxes);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_RULES_H_
