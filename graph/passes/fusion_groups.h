// The nodes that run as one kernel. Q/DQ insertion and lowering both ask here, so they agree.
#ifndef OCTET_GRAPH_PASSES_FUSION_GROUPS_H_
#define OCTET_GRAPH_PASSES_FUSION_GROUPS_H_

#include <functional>
#include <string>
#include <vector>

#include "graph/ir/index.h"
#include "graph/ops/activation.h"

namespace octet::internal {

// layer -> [Add bias] -> [Add residual] -> [activation] -> [Mul scale] -> [Add shift] -> [Add
// residual]
//
// The layer is a Conv, ConvTranspose, Gemm, MatMul or DynamicLinear. Bias, scale and shift are
// constants, scalar or per output channel. There is at most one residual.
struct FusionGroup {
  std::vector<const Node*> nodes;  // In order, the layer first.
  std::string bias;                // Value names; empty where absent.
  std::string residual;
  std::string post_scale;
  std::string post_shift;
  Activation activation;
  bool residual_last = false;

  const Node& layer() const { return *nodes.front(); }
  const std::string& output() const { return nodes.back()->output(); }
};

// The shape of a value if it is known, or else null. Weights' shapes are always needed, but those
// of constants, also behind a DequantizeLinear or Cast, are found without it.
using ShapeLookup = std::function<const Shape*(const std::string& value)>;

// One group for each layer whose weight shape is known (a matrix, for MatMul), in graph order. A
// residual joins only if `shape_of` gives it the shape of the layer's output. An Add of two layers
// joins the later one. Nothing fuses across a pinned value or one with a second reader.
std::vector<FusionGroup> FindFusionGroups(const GraphIndex& index, const ShapeLookup& shape_of);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_FUSION_GROUPS_H_
