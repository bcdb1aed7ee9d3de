#include "engine/simplify.h"

#include <initializer_list>

#include "engine/constant_folding.h"
#include "graph/base/limits.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

// Runs passes on a graph and its subgraphs, and returns whether any changed anything.
bool RunPasses(Graph& graph, PassContext& context, std::initializer_list<Pass> passes) {
  bool changed = false;
  for (Node& node : graph.nodes) {
    EditSubgraphs(node, [&](Graph& subgraph) { changed |= RunPasses(subgraph, context, passes); });
  }
  for (Pass pass : passes) changed |= pass(graph, context);
  if (!changed) return false;
  // A subgraph may now read a constant in the place of the value that it captured.
  for (Node& node : graph.nodes) CopyCapturedConstants(graph, node, context.names);
  return true;
}

}  // namespace

absl::Status Simplify(Graph& graph, const SimplifyOptions& options) {
  PassContext context(graph);
  for (int round = 0; round <= kMaxGraphNesting; ++round) {
    RunPasses(graph, context, {RemoveIdentities});
    FoldConstants(graph, context);
    if (!RunPasses(graph, context, {InlineConstantBranches})) break;
  }
  // The first two match forms that the others would change.
  RunPasses(graph, context,
            {RecognizeDynamicLinear, RecognizeSoftmax, RemoveNoOps, MergeCommonSubexpressions,
             RemoveRedundantQuantization, RecognizeSoftmax, RecognizeNormalizations,
             RecognizeActivations});
  if (RunPasses(graph, context, {CancelTransposes})) FoldConstants(graph, context);
  RunPasses(graph, context,
            {FoldPadding, options.fold_batch_norm ? FoldIntoLayersWithBatchNorm : FoldIntoLayers,
             RemoveOutputIdentities});
  return absl::OkStatus();
}

}  // namespace octet::internal
