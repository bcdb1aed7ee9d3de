// Fixes a graph to concrete input shapes, as differentiating it needs.
#ifndef OCTET_ENGINE_LOWERING_SPECIALIZE_H_
#define OCTET_ENGINE_LOWERING_SPECIALIZE_H_

#include <span>
#include <string>
#include <unordered_map>

#include "graph/ir/graph.h"

namespace octet::internal {

struct SpecializedGraph {
  Graph graph;  // Shape arithmetic is folded, and dead nodes are gone.
  std::unordered_map<std::string, Tensor> types;  // Of every value; with data for constants.
};

// `inputs` has one tensor per graph input: a placeholder, or a value to treat as a constant.
// Quantized and bfloat16 weights stay behind their DequantizeLinear or Cast.
absl::StatusOr<SpecializedGraph> Specialize(const Graph& graph, std::span<const Tensor> inputs);

// Whether a node with constant `inputs` and these `readers` is such a DequantizeLinear or Cast.
bool DecodesWeights(const Node& node, Inputs inputs, std::span<const Node* const> readers);

// "node 'add' (Add) with inputs float32[2], float32[3]", for messages.
std::string Describe(const Node& node, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_SPECIALIZE_H_
