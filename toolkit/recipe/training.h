// A recipe's `train` and `pruning` sections.
#ifndef OCTET_TOOLKIT_RECIPE_TRAINING_H_
#define OCTET_TOOLKIT_RECIPE_TRAINING_H_

#include "octet/recipe.h"
#include "toolkit/recipe/dataloader.h"
#include "toolkit/recipe/schema.h"

namespace octet::internal {

// `train`, which stands at the top level, in `quantization` or in `pruning`.
Key TrainKey();
Key PruningKey();

// Fills in `train` and `train_data`, after the recipe's other sections have been read. `tree` is
// the whole recipe, resolved.
absl::Status ReadTraining(const Tree& tree, const LoaderContext& context, Recipe& recipe);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_TRAINING_H_
