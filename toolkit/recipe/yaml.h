// Between YAML text and trees.
#ifndef OCTET_TOOLKIT_RECIPE_YAML_H_
#define OCTET_TOOLKIT_RECIPE_YAML_H_

#include <string>
#include <string_view>

#include "toolkit/settings/tree.h"

namespace octet::internal {

inline constexpr size_t kMaxYamlBytes = 4 << 20;   // Also once aliases are expanded.
inline constexpr size_t kMaxYamlValues = 100'000;  // Likewise.
inline constexpr size_t kMaxYamlDepth = 32;

// Reads one document of UTF-8, and expands its aliases and merge keys. A key that is given twice
// is an error. Errors begin with the line.
absl::StatusOr<Tree> ParseYaml(std::string_view text);

std::string ToYaml(const Tree& tree);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_YAML_H_
