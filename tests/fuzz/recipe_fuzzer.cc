#include "quant/recipe/recipe.h"
#include "tests/fuzz/harness.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { ParseRecipe(bytes, "recipe.yaml").IgnoreError(); }

}  // namespace octet::internal
