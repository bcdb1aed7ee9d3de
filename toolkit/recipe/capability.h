// What each operator type can become, and a user's lists of values held against that.
#ifndef OCTET_TOOLKIT_RECIPE_CAPABILITY_H_
#define OCTET_TOOLKIT_RECIPE_CAPABILITY_H_

#include <string>
#include <string_view>
#include <vector>

#include "toolkit/recipe/schema.h"

namespace octet::internal {

// `weight` and `activation`, as model_wise, optype_wise and op_wise hold them.
std::vector<Key> WishKeys();

struct Capability {
  std::string_view type;  // Of the operator; empty for what any layer can do.
  // What the whole model's settings leave open.
  std::optional<IntegerTypes> types;
  bool only_symmetric = false;

  // Whether model_wise applies: the operator has weights.
  bool is_layer() const;

  // Octet's own choice comes first. It is empty if the operator has no such setting.
  std::vector<std::string> Values(std::string_view tensor, std::string_view key) const;

  // The values of `wish` that are possible, in its order. If there are none: all that are possible,
  // and a note.
  std::vector<std::string> Intersect(std::string_view tensor, const Tree& wish, Notes& notes) const;
};

// Replaces each list under `weight` and `activation` by its intersection.
void Narrow(const Capability& capability, Tree& wishes, Notes& notes);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_CAPABILITY_H_
