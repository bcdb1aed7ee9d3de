#include "tests/fuzz/harness.h"
#include "toolkit/recipe/recipe.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { ParseRecipe(bytes, "recipe.yaml").IgnoreError(); }

}  // namespace octet::internal
