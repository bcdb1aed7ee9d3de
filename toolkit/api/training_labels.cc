#include "toolkit/api/training_labels.h"

#include "engine/simplify.h"
#include "toolkit/evaluate/scorer.h"
#include "toolkit/evaluate/settle_labels.h"

namespace octet::internal {

absl::StatusOr<ClassNames> SettleTrainingLabels(Graph original, const Data& data,
                                                OpenedData& opened, const TrainOptions& options) {
  // Under squared error, only names have to become numbers.
  if (options.loss == Loss::kMse && opened.classes.kind != ClassLabels::kNames) return ClassNames();
  // The objective refuses an output that is missing, and says which it can train.
  if (!FindOutput(original.outputs, options.output).ok()) return ClassNames();
  OCTET_ASSIGN_OR_RETURN(const Batch first, opened.dataset->Read(0));
  if (!first.labels.defined()) return ClassNames();
  OCTET_RETURN_IF_ERROR(Simplify(original));
  OCTET_ASSIGN_OR_RETURN(const auto model,
                         Session::Create(std::move(original), {.threads = options.threads}));
  EvaluateOptions scoring{
      .metrics = {"top1"}, .output = options.output, .progress = options.progress};
  const bool learns_labels = options.loss != Loss::kDistill;
  absl::StatusOr<ClassNames> names = SettleLabels(*model, model->graph().metadata, data, opened,
                                                  scoring, {.for_training = learns_labels});
  // Distillation needs no labels. If they can be settled, they still help the validation set.
  if (!learns_labels && absl::IsInvalidArgument(names.status())) return ClassNames();
  return names;
}

}  // namespace octet::internal
