#include "toolkit/recipe/schema.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graph/base/limits.h"

namespace octet::internal {
namespace {

constexpr size_t kLongestQuote = 80;

std::string Quoted(std::string_view text) {
  return absl::StrCat("'", text.substr(0, kLongestQuote),
                      text.size() > kLongestQuote ? "...'" : "'");
}

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from.substr(0, kLongestQuote)) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const size_t replaced =
          diagonal + (absl::ascii_tolower(letter) != absl::ascii_tolower(to[i]));
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, row[i + 1] + 1});
    }
  }
  return row.back();
}

std::string Alternatives(std::string_view word, const std::vector<std::string_view>& allowed) {
  if (allowed.empty()) return "it takes no keys";
  const auto distance = [word](std::string_view other) { return EditDistance(word, other); };
  return absl::StrCat("the nearest is '", std::ranges::min(allowed, {}, distance),
                      "'. Allowed: ", absl::StrJoin(allowed, ", "));
}

// Names and paths may hold blanks, and a regular expression commas within its brackets.
std::vector<std::string_view> SplitNames(std::string_view text) {
  std::vector<std::string_view> names;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && depth == 0)) {
      names.push_back(absl::StripAsciiWhitespace(text.substr(start, i - start)));
      start = i + 1;
    } else {
      depth += (text[i] == '{' || text[i] == '[') - (text[i] == '}' || text[i] == ']');
    }
  }
  return names;
}

std::vector<std::string_view> SplitWords(std::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(", \t\n()[]"), absl::SkipEmpty());
}

std::optional<double> ParseNumber(std::string_view text) {
  const bool percent = absl::ConsumeSuffix(&text, "%");
  double number = 0;
  // Dividing by 100 would round twice.
  if (!absl::SimpleAtod(absl::StrCat(absl::StripAsciiWhitespace(text), percent ? "e-2" : ""),
                        &number))
    return std::nullopt;
  return number;
}

std::string Expectation(const Key& key) {
  switch (key.type) {
    case Key::kBool:
      return "true or false";
    case Key::kInteger:
    case Key::kNumber:
      return absl::StrFormat("a %snumber from %.10g to %.10g",
                             key.type == Key::kInteger ? "whole " : "", key.least, key.most);
    case Key::kChoice:
      return absl::StrCat(key.is_list ? "any of " : "one of ", absl::StrJoin(key.choices, ", "));
    case Key::kPath:
      return "a path";
    default:
      return "a text";
  }
}

std::vector<std::string_view> NamesOf(const std::vector<Key>& keys) {
  std::vector<std::string_view> names(keys.size());
  std::ranges::transform(keys, names.begin(), &Key::name);
  return names;
}

class Resolver {
 public:
  Resolver(const std::string& folder, Notes& notes) : folder_(folder), notes_(notes) {}

  absl::StatusOr<Tree> Visit(const Tree& tree, const Key& key) {
    const std::string outer = levels_.empty() ? "" : levels_.back().path;
    levels_.push_back({absl::StrCat(outer, outer.empty() ? "" : ".", tree.key), &key});
    if (!key.why_ignored.empty())
      notes_.push_back(absl::StrCat(Where(tree), path(), " has no effect: ", key.why_ignored));
    OCTET_ASSIGN_OR_RETURN(Tree resolved, Value(tree, key));
    levels_.pop_back();
    resolved.key = tree.key;
    resolved.line = tree.line;
    return resolved;
  }

 private:
  struct Level {
    std::string path;
    const Key* key;
  };

  static std::string_view PathOf(const Level& level) {
    return level.path.empty() ? std::string_view("the top level") : level.path;
  }
  std::string_view path() const { return PathOf(levels_.back()); }

  absl::StatusOr<Tree> Value(const Tree& tree, const Key& key) {
    if (key.type == Key::kAny) return tree;
    if (key.type == Key::kShapes) return Shapes(tree);
    if (key.type != Key::kSection && key.type != Key::kByName)
      return key.is_list ? Scalars(tree, key) : Scalar(tree, tree.text, key);
    if (!key.is_list || tree.kind != Tree::kList) return Mapping(tree, key);
    Tree list = Tree::List();
    for (const Tree& item : tree.items) {
      OCTET_ASSIGN_OR_RETURN(list.items.emplace_back(), Mapping(item, key));
      list.items.back().line = item.line;
    }
    return list;
  }

  absl::StatusOr<Tree> Mapping(const Tree& tree, const Key& key) {
    if (tree.kind != Tree::kMapping && tree.kind != Tree::kNull) {
      return InvalidAt(tree, path(), " takes `key: value` pairs, not ",
                       tree.is_scalar() ? Quoted(tree.text) : "a list",
                       key.keys.empty() ? "" : "; its keys are ",
                       absl::StrJoin(NamesOf(key.keys), ", "));
    }
    Tree mapping = Tree::Mapping();
    if (key.type == Key::kByName) {
      const Key each = Section("", key.keys);
      for (const Tree& item : tree.items) {
        OCTET_ASSIGN_OR_RETURN(mapping.items.emplace_back(), Visit(item, each));
      }
      return mapping;
    }
    for (const Tree& item : tree.items) {
      const auto found = std::ranges::find(key.keys, item.key, &Key::name);
      if (found == key.keys.end()) return UnknownKey(item, key);
      OCTET_ASSIGN_OR_RETURN(mapping.items.emplace_back(), Visit(item, *found));
    }
    for (const Key& inner : key.keys) {
      if (tree[inner.name]) continue;
      if (inner.is_required) return InvalidAt(tree, path(), " needs the key '", inner.name, "'");
      if (!inner.default_text) continue;
      const Tree fallback{.kind = inner.default_text->empty() ? Tree::kNull : Tree::kText,
                          .key = std::string(inner.name),
                          .text = std::string(*inner.default_text)};
      OCTET_ASSIGN_OR_RETURN(mapping.items.emplace_back(), Visit(fallback, inner));
    }
    return mapping;
  }

  absl::Status UnknownKey(const Tree& item, const Key& section) const {
    std::string home;
    for (const Level& level : levels_) {
      if (std::ranges::count(level.key->keys, item.key, &Key::name) > 0)
        home = absl::StrCat(" (it belongs in ", PathOf(level), ")");
    }
    return InvalidAt(item, "unknown key ", Quoted(item.key), " in ", path(), home, "; ",
                     Alternatives(item.key, NamesOf(section.keys)));
  }

  absl::StatusOr<Tree> Scalars(const Tree& tree, const Key& key) const {
    const bool holds_names = key.type == Key::kText || key.type == Key::kPath;
    Tree list = Tree::List();
    for (const Tree& entry : tree.Entries()) {
      std::vector<std::string_view> words = {entry.text};
      if (entry.is_scalar() && !(holds_names && tree.kind == Tree::kList))
        words = holds_names ? SplitNames(entry.text) : SplitWords(entry.text);
      for (std::string_view word : words) {
        OCTET_ASSIGN_OR_RETURN(list.items.emplace_back(), Scalar(entry, word, key));
      }
    }
    if (list.items.empty() && !holds_names) return NoValue(tree, key);
    return list;
  }

  absl::Status NoValue(const Tree& tree, const Key& key) const {
    return InvalidAt(tree, path(), " has no value; give ", Expectation(key), ", or remove the key");
  }

  absl::StatusOr<Tree> Scalar(const Tree& tree, std::string_view text, const Key& key) const {
    if (!tree.items.empty())
      return InvalidAt(tree, path(), " takes ", Expectation(key), ", not a ",
                       tree.kind == Tree::kList ? "list" : "mapping");
    if (text.empty()) return NoValue(tree, key);
    if (key.type == Key::kText) return Tree::Text(text);
    if (key.type == Key::kPath) return Tree::Text(Locate(text));
    if (key.type == Key::kChoice) {
      if (std::ranges::count(key.choices, text) > 0) return Tree::Text(text);
      return InvalidAt(tree,
                       SplitWords(text).size() > 1 ? "one value is wanted, not " : "unknown value ",
                       Quoted(text), " for ", path(), "; ", Alternatives(text, key.choices));
    }
    if (key.type == Key::kBool) {
      const std::string word = absl::AsciiStrToLower(text);
      if (bool value = word == "on"; value || word == "off" || absl::SimpleAtob(word, &value))
        return Tree::Bool(value);
    } else if (const std::optional<double> number = ParseNumber(text);
               number && *number >= key.least && *number <= key.most &&
               (key.type == Key::kNumber || *number == std::floor(*number))) {
      return Tree::Number(*number);
    }
    return InvalidAt(tree, path(), " takes ", Expectation(key), ", not ", Quoted(text));
  }

  absl::StatusOr<Tree> Shapes(const Tree& tree) const {
    const bool several = std::ranges::any_of(tree.items, [](const Tree& item) {
      return item.kind == Tree::kList || SplitWords(item.text).size() > 1;
    });
    Tree shapes = Tree::List();
    for (const Tree& shape : several ? tree.Entries() : std::span(&tree, 1)) {
      OCTET_ASSIGN_OR_RETURN(shapes.items.emplace_back(), Scalars(shape, IntegerKey("", 1).List()));
      if (shapes.items.back().items.size() > kMaxRank)
        return InvalidAt(shape, path(), " has over ", kMaxRank, " axes");
    }
    return shapes;
  }

  std::string Locate(std::string_view text) const {
    const std::filesystem::path beside = std::filesystem::path(folder_) / text;
    std::error_code error;
    return !std::filesystem::exists(text, error) && std::filesystem::exists(beside, error)
               ? beside.string()
               : std::string(text);
  }

  const std::string& folder_;
  Notes& notes_;
  std::vector<Level> levels_;
};

}  // namespace

Key Key::List() && {
  is_list = true;
  return std::move(*this);
}

Key Key::Required() && {
  is_required = true;
  return std::move(*this);
}

Key Key::Default(std::string_view text) && {
  default_text = text;
  return std::move(*this);
}

Key Key::Ignored(std::string_view why) && {
  why_ignored = why;
  return std::move(*this);
}

Key TextKey(std::string_view name) { return {name, Key::kText}; }
Key PathKey(std::string_view name) { return {name, Key::kPath}; }
Key BoolKey(std::string_view name) { return {name, Key::kBool}; }
Key ShapesKey(std::string_view name) { return {name, Key::kShapes}; }
Key AnyKey(std::string_view name) { return {name, Key::kAny}; }

Key IntegerKey(std::string_view name, double least, double most) {
  return {.name = name, .type = Key::kInteger, .least = least, .most = most};
}

Key NumberKey(std::string_view name, double least, double most) {
  return {.name = name, .type = Key::kNumber, .least = least, .most = most};
}

Key ChoiceKey(std::string_view name, std::vector<std::string_view> choices) {
  return {name, Key::kChoice, std::move(choices)};
}

Key Section(std::string_view name, std::vector<Key> keys) {
  return {.name = name, .type = Key::kSection, .keys = std::move(keys)};
}

Key SectionsByName(std::string_view name, std::vector<Key> keys) {
  return {.name = name, .type = Key::kByName, .keys = std::move(keys)};
}

absl::StatusOr<Tree> Resolve(const Tree& tree, const Key& schema, const std::string& folder,
                             Notes& notes) {
  return Resolver(folder, notes).Visit(tree, schema);
}

}  // namespace octet::internal
