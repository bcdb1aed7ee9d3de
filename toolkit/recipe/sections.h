// The keys of the sections after `quantization`, and the options that they give.
#ifndef OCTET_TOOLKIT_RECIPE_SECTIONS_H_
#define OCTET_TOOLKIT_RECIPE_SECTIONS_H_

#include "octet/recipe.h"
#include "octet/tune.h"
#include "toolkit/recipe/dataloader.h"
#include "toolkit/recipe/schema.h"

namespace octet::internal {

Key EvaluationKey();

// Sets the recipe's `eval_data`, `evaluation` and `benchmark`. Where the section has no dataloader,
// images are prepared as by `calibration_loader`.
absl::Status ReadEvaluation(const Tree& section, Tree calibration_loader,
                            const LoaderContext& context, Recipe& recipe);

Key TuningKey();

// Adds the default goal to the resolved section, and reads it into options that hold the metrics.
absl::Status ReadTuning(Tree& section, TuneOptions& options, Notes& notes);

// `train`, which stands at the top level, in `quantization` or in `pruning`.
Key TrainKey();
Key PruningKey();

// Fills in `train` and `train_data`, after the recipe's other sections have been read. `tree` is
// the whole recipe, resolved.
absl::Status ReadTraining(const Tree& tree, const LoaderContext& context, Recipe& recipe);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_SECTIONS_H_
