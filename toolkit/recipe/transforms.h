// Neural Compressor's transforms, as steps of Octet's chain.
#ifndef OCTET_TOOLKIT_RECIPE_TRANSFORMS_H_
#define OCTET_TOOLKIT_RECIPE_TRANSFORMS_H_

#include <string_view>

#include "toolkit/data/images/transforms.h"
#include "toolkit/recipe/schema.h"

namespace octet::internal {

Key TransformKey();

// Fails, by name, for a transform that Octet lacks.
absl::StatusOr<Transforms> ReadTransforms(const Tree& transforms, std::string_view framework);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_TRANSFORMS_H_
