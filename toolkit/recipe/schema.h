// Declaring the keys of a recipe, and checking a tree against them.
//
//   Section("exit_policy", {NumberKey("timeout", 0).Default("0"), BoolKey("performance_only")})
#ifndef OCTET_TOOLKIT_RECIPE_SCHEMA_H_
#define OCTET_TOOLKIT_RECIPE_SCHEMA_H_

#include <string>
#include <string_view>
#include <vector>

#include "octet/names.h"
#include "toolkit/settings/tree.h"

namespace octet::internal {

// The largest count, or magnitude, that a key takes unless it says otherwise.
inline constexpr double kLargestSetting = 1e9;

// Its texts must be literals.
struct Key {
  enum Type { kText, kPath, kBool, kInteger, kNumber, kChoice, kShapes, kSection, kByName, kAny };

  std::string_view name;
  Type type = kAny;
  std::vector<std::string_view> choices;
  double least = 0;
  double most = 0;
  std::vector<Key> keys;
  bool is_list = false;
  bool is_required = false;
  std::optional<std::string_view> default_text;
  std::string_view why_ignored;

  // It takes several values; read them with Tree::Entries.
  Key List() &&;
  Key Required() &&;
  // Without a text, a section is there even if the file lacks it, with its keys' defaults.
  Key Default(std::string_view text = "") &&;
  // It is checked and kept, with a note that it has no effect.
  Key Ignored(std::string_view why) &&;
};

Key TextKey(std::string_view name);
// A relative path that names nothing from the working folder is tried from the recipe's.
Key PathKey(std::string_view name);
Key BoolKey(std::string_view name);
Key IntegerKey(std::string_view name, double least, double most = kLargestSetting);
Key NumberKey(std::string_view name, double least = -kLargestSetting,
              double most = kLargestSetting);
Key ChoiceKey(std::string_view name, std::vector<std::string_view> choices);
// One shape or several; it resolves to a list of lists.
Key ShapesKey(std::string_view name);
Key Section(std::string_view name, std::vector<Key> keys = {});
// A mapping from names of the user's choice to sections with these keys.
Key SectionsByName(std::string_view name, std::vector<Key> keys);
// Whatever it holds is kept as it is.
Key AnyKey(std::string_view name);

template <typename Enum, size_t kSize>
Key ChoiceKey(std::string_view name, const Named<Enum> (&table)[kSize]) {
  std::vector<std::string_view> choices;
  for (const Named<Enum>& entry : table) choices.push_back(entry.name);
  return ChoiceKey(name, std::move(choices));
}

// Sets `target` to what a resolved choice names, if the tree is there.
template <typename Enum, size_t kSize, typename Target>
void CopyChoice(const Tree& tree, const Named<Enum> (&table)[kSize], Target& target) {
  for (const Named<Enum>& entry : table) {
    if (entry.name == tree.text) target = entry.value;
  }
}

// Checks every key and value, splits lists, gives scalars their types and adds the defaults. The
// result resolves to itself. `folder` is the recipe's.
absl::StatusOr<Tree> Resolve(const Tree& tree, const Key& schema, const std::string& folder,
                             Notes& notes);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_SCHEMA_H_
