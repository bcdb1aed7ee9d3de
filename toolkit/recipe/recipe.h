// Reading a whole recipe.
#ifndef OCTET_TOOLKIT_RECIPE_RECIPE_H_
#define OCTET_TOOLKIT_RECIPE_RECIPE_H_

#include <string>
#include <string_view>

#include "graph/base/status.h"
#include "octet/recipe.h"

namespace octet::internal {

// Errors and notes begin with `file`.
absl::StatusOr<Recipe> ParseRecipe(std::string_view yaml, const std::string& file);

// A YAML file, or a model's record.
absl::StatusOr<Recipe> ReadRecipe(const std::string& path);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_RECIPE_H_
