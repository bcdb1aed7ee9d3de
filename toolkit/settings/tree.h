// The values of a YAML document, each with its line.
#ifndef OCTET_TOOLKIT_SETTINGS_TREE_H_
#define OCTET_TOOLKIT_SETTINGS_TREE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/base/status.h"
#include "octet/setting.h"

namespace octet::internal {

// A Setting that can be searched and edited. Every parsed scalar is kText, until Resolve
// (toolkit/recipe/schema.h) tells numbers and booleans apart.
struct Tree {
  using enum Setting::Kind;

  Setting::Kind kind = kAbsent;
  int line = 0;
  std::string key;
  std::string text;
  std::vector<Tree> items;

  static Tree Of(const Setting& setting);
  Setting ToSetting() const;

  static Tree Text(std::string_view text);
  static Tree Number(double number);
  static Tree Bool(bool value);
  static Tree List(std::vector<Tree> items = {});
  static Tree Mapping();

  explicit operator bool() const { return kind != kAbsent; }
  bool is_scalar() const { return kind == kText || kind == kNumber || kind == kBool; }

  // An absent tree if there is no such key, so that look-ups can be chained.
  const Tree& operator[](std::string_view name) const;
  // The same for changing it; a missing key is added as an empty mapping.
  Tree& At(std::string_view name);
  // Adds or replaces a key. An absent value removes it.
  void Set(std::string_view name, Tree value);

  // A list's items; none of an absent tree; of anything else, the tree itself.
  std::span<const Tree> Entries() const;

  // These are for resolved trees, whose types have been checked.
  double number() const;
  int64_t integer() const { return static_cast<int64_t>(number()); }
  bool is_true() const { return kind == kBool && text == "true"; }
  std::vector<double> numbers() const;
  std::vector<std::string> texts() const;

  // Each leaves `target` alone if the tree is absent.
  void CopyTo(std::string& target) const;
  void CopyTo(bool& target) const;
  template <typename Value>
  void CopyTo(Value& target) const {
    if (*this) target = static_cast<Value>(number());
  }
  template <typename Value>
  void CopyTo(std::optional<Value>& target) const {
    if (*this) CopyTo(target.emplace());
  }
  template <typename Value>
  void CopyTo(std::vector<Value>& target) const {
    if (*this) target.clear();
    for (const Tree& entry : Entries()) entry.CopyTo(target.emplace_back());
  }
};

// "line 12: ", or nothing for a tree without a line.
std::string Where(const Tree& tree);

// An error about a part of a recipe. The recipe's reader adds the file's name.
template <typename... Parts>
absl::Status InvalidAt(const Tree& tree, const Parts&... parts) {
  return Invalid(Where(tree), parts...);
}

// What the user should know about a recipe, each beginning with Where.
using Notes = std::vector<std::string>;

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_SETTINGS_TREE_H_
