#include "cli/recipe.h"

#include "quant/recipe/recipe.h"

namespace octet::internal {
namespace {

Json TreeToJson(const Tree& tree) {
  if (tree.kind == Tree::kText) return tree.text;
  if (tree.kind == Tree::kBool) return tree.is_true();
  if (tree.kind == Tree::kNumber)
    return tree.text.find_first_not_of("-0123456789") == std::string::npos ? Json(tree.integer())
                                                                           : Json(tree.number());
  if (tree.kind == Tree::kList) return Json::List(tree.items, TreeToJson);
  if (tree.kind != Tree::kMapping) return {};
  Json object = Json::Object();
  for (const Tree& item : tree.items) object.Set(item.key, TreeToJson(item));
  return object;
}

}  // namespace

void AddRecipeFlag(Flags& flags, Recipe& recipe, std::function<void()> use) {
  flags.Add(
      "--recipe", "FILE", "Settings in YAML, or a model that records them; flags override it",
      [&file = flags.settings_file(), &recipe, use = std::move(use)](const std::string& path) {
        absl::StatusOr<Recipe> loaded = FromResult(LoadRecipe(path));
        file.status = loaded.status();
        if (!loaded.ok()) return absl::OkStatus();
        recipe = *std::move(loaded);
        file.notes = recipe.notes;
        use();
        return absl::OkStatus();
      });
}

void ShareDataFlags(const Data& data, const Recipe& recipe, Data& eval_data) {
  if (data.preprocessing != recipe.data.preprocessing) eval_data.preprocessing = data.preprocessing;
  if (data.classes != recipe.data.classes) eval_data.classes = data.classes;
  if (data.batch != recipe.data.batch) eval_data.batch = data.batch;
}

absl::StatusOr<Outcome> InspectRecipe(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const ResolvedRecipe read, ReadRecipe(path));
  return Outcome{read.recipe.resolved,
                 Json::Object({{"path", path}, {"recipe", TreeToJson(read.tree)}}),
                 read.recipe.notes};
}

}  // namespace octet::internal
