// Recipes on the command line.
#ifndef OCTET_CLI_RECIPE_H_
#define OCTET_CLI_RECIPE_H_

#include <functional>
#include <string>

#include "cli/flags.h"
#include "octet/recipe.h"

namespace octet::internal {

// --recipe. Declare it before the flags that override it. `use` runs once `recipe` is loaded.
void AddRecipeFlag(Flags& flags, Recipe& recipe, std::function<void()> use);

// The data flags hold for --eval-data too, where they differ from the recipe's calibration data.
void ShareDataFlags(const Data& data, const Recipe& recipe, Data& eval_data);

}  // namespace octet::internal

#endif  // OCTET_CLI_RECIPE_H_
