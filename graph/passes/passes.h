// The passes that Simplify drives, each defined in the file of its name. None changes a graph's
// inputs, or the names of its outputs.
#ifndef OCTET_GRAPH_PASSES_PASSES_H_
#define OCTET_GRAPH_PASSES_PASSES_H_

#include "graph/passes/rewriter.h"

namespace octet::internal {

// identities.cc: readers of an Identity, or of a Dropout that is not training, read its input.
bool RemoveIdentities(Graph& graph, PassContext& context);
// A node whose result an Identity only renames as an output writes that output itself.
bool RemoveOutputIdentities(Graph& graph, PassContext& context);

// branches.cc: an If with a constant condition becomes the nodes of one branch.
bool InlineConstantBranches(Graph& graph, PassContext& context);

// no_ops.cc: removes Cast, Reshape, Expand, Slice, Pad, Resize and arithmetic that change nothing,
// and writes the Sum of two as an Add, and an Einsum that only reorders axes as a Transpose.
bool RemoveNoOps(Graph& graph, PassContext& context);

// common_subexpressions.cc: of equal nodes with equal inputs, one stays. Layers are left alone.
bool MergeCommonSubexpressions(Graph& graph, PassContext& context);

// requantization.cc: removes the Q/DQ pairs that provably change no result.
bool RemoveRedundantQuantization(Graph& graph, PassContext& context);

// transposes.cc: merges Transposes, and moves them past elementwise operators where they then
// cancel, or are out of the way of what fuses into a convolution.
bool CancelTransposes(Graph& graph, PassContext& context);

// activations.cc: Swish, HardSwish, HardSigmoid, Gelu and Clip that are written as several nodes.
bool RecognizeActivations(Graph& graph, PassContext& context);

// normalizations.cc: LayerNormalization and RMSNormalization that are written as several nodes.
bool RecognizeNormalizations(Graph& graph, PassContext& context);

// softmax.cc: Softmax that is written as several nodes, or flattened for an old opset without need.
bool RecognizeSoftmax(Graph& graph, PassContext& context);

// dynamic_linear.cc: both forms of DynamicLinear.
bool RecognizeDynamicLinear(Graph& graph, PassContext& context);

// layer_folding.cc: constant scales and shifts after a layer go into its weights and bias, as do
// Gemm's alpha and beta. A MatMul keeps one Add of a vector after it.
bool FoldIntoLayers(Graph& graph, PassContext& context);
// The same, with BatchNormalization too. One that cannot fold becomes a Mul and an Add.
bool FoldIntoLayersWithBatchNorm(Graph& graph, PassContext& context);

// padding.cc: a Pad with zeros before a Conv goes into its attributes.
bool FoldPadding(Graph& graph, PassContext& context);
// One step of that: if it can, the Conv reads the input of the Pad, and pads it itself.
bool AbsorbPadding(Rewriter& r, Node& conv, const Node& pad);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_PASSES_H_
