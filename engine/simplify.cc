#include "engine/simplify.h"

#include <initializer_list>

#include "engine/constant_folding.h"
#include "graph/base/limits.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

bool RunPasses(Graph& graph, PassContext& context, std::initializer_list<Pass> passes) {
  bool changed = false;
  for (const Pass& pass : passes) changed |= RunEverywhere(graph, context, pass);
  return changed;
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
