#include "cli/recipe.h"

namespace octet::internal {

void AddRecipeFlag(Flags& flags, Recipe& recipe, std::function<void()> use) {
  flags.Add("--recipe", "FILE", "Settings in YAML, or a model that records them; flags override it",
            [&notes = flags.notes(), &recipe, use = std::move(use)](const std::string& path) {
              recipe = Must(LoadRecipe(path));
              notes = recipe.notes;
              use();
            });
}

void ShareDataFlags(const Data& data, const Recipe& recipe, Data& eval_data) {
  if (data.preprocessing != recipe.data.preprocessing) eval_data.preprocessing = data.preprocessing;
  if (data.classes != recipe.data.classes) eval_data.classes = data.classes;
  if (data.batch != recipe.data.batch) eval_data.batch = data.batch;
}

}  // namespace octet::internal
