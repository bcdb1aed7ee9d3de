#include "engine/simplify.h"

#include <string_view>

#include "engine/constant_folding.h"
#include "graph/base/limits.h"
#include "graph/passes/passes.h"
#include "graph/passes/trace.h"

namespace octet::internal {
namespace {

// After a pass has left a damaged graph, no other runs.
class Pipeline {
 public:
  explicit Pipeline(Graph& graph)
      : graph_(graph), context_(graph), status_(AfterPass("import", graph)) {}

  // Returns whether the pass changed anything.
  bool Run(std::string_view name, const Pass& pass) {
    if (!status_.ok() || !RunEverywhere(graph_, context_, pass)) return false;
    status_ = AfterPass(name, graph_);
    return true;
  }

  void Fold() {
    if (!status_.ok()) return;
    FoldConstants(graph_, context_);
    status_ = AfterPass("fold-constants", graph_);
  }

  const absl::Status& status() const { return status_; }

 private:
  Graph& graph_;
  PassContext context_;
  absl::Status status_;
};

}  // namespace

absl::Status Simplify(Graph& graph, const SimplifyOptions& options) {
  Pipeline passes(graph);
  for (int round = 0; round <= kMaxGraphNesting; ++round) {
    passes.Run("remove-identities", RemoveIdentities);
    passes.Fold();
    if (!passes.Run("inline-constant-branches", InlineConstantBranches)) break;
  }
  // The first two match forms that the others would change.
  passes.Run("recognize-dynamic-linear", RecognizeDynamicLinear);
  passes.Run("recognize-softmax", RecognizeSoftmax);
  passes.Run("remove-no-ops", RemoveNoOps);
  passes.Run("merge-common-subexpressions", MergeCommonSubexpressions);
  passes.Run("remove-redundant-quantization", RemoveRedundantQuantization);
  passes.Run("recognize-softmax", RecognizeSoftmax);
  passes.Run("recognize-normalizations", RecognizeNormalizations);
  passes.Run("recognize-activations", RecognizeActivations);
  if (passes.Run("cancel-transposes", CancelTransposes)) passes.Fold();
  passes.Run("fold-padding", FoldPadding);
  passes.Run("fold-into-layers",
             options.fold_batch_norm ? FoldIntoLayersWithBatchNorm : FoldIntoLayers);
  passes.Run("remove-output-identities", RemoveOutputIdentities);
  return passes.status();
}

}  // namespace octet::internal
