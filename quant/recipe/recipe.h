// Reading a whole recipe.
#ifndef OCTET_QUANT_RECIPE_RECIPE_H_
#define OCTET_QUANT_RECIPE_RECIPE_H_

#include <string>
#include <string_view>

#include "octet/recipe.h"
#include "quant/recipe/tree.h"

namespace octet::internal {

struct ResolvedRecipe {
  Tree tree;
  Recipe recipe;
};

// By its extension, or else by whether it begins like YAML text.
bool IsRecipeFile(const std::string& path);

// Errors and notes begin with `file`.
absl::StatusOr<ResolvedRecipe> ParseRecipe(std::string_view yaml, const std::string& file);

// A YAML file, or a model's record.
absl::StatusOr<ResolvedRecipe> ReadRecipe(const std::string& path);

}  // namespace octet::internal

#endif  // OCTET_QUANT_RECIPE_RECIPE_H_
