// The section `evaluation`.
#ifndef OCTET_TOOLKIT_RECIPE_EVALUATION_H_
#define OCTET_TOOLKIT_RECIPE_EVALUATION_H_

#include "octet/recipe.h"
#include "toolkit/recipe/dataloader.h"

namespace octet::internal {

Key EvaluationKey();

// Sets the recipe's `eval_data`, `evaluation` and `benchmark`. Where the section has no dataloader,
// images are prepared as by `calibration_loader`.
absl::Status ReadEvaluation(const Tree& section, Tree calibration_loader,
                            const LoaderContext& context, Recipe& recipe);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_EVALUATION_H_
