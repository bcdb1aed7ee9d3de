#include "toolkit/settings/tree.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/numbers.h"

namespace octet::internal {

Tree Tree::Of(const Setting& setting) {
  Tree tree{setting.kind, setting.line, setting.key, setting.text};
  std::ranges::transform(setting.items, std::back_inserter(tree.items), Of);
  return tree;
}

Setting Tree::ToSetting() const {
  Setting setting{kind, line, key, text};
  std::ranges::transform(items, std::back_inserter(setting.items), &Tree::ToSetting);
  return setting;
}

Tree Tree::Text(std::string_view text) { return {.kind = kText, .text = std::string(text)}; }

Tree Tree::Number(double number) {
  // Without an exponent, which YAML 1.1 reads as a number in some spellings only.
  char digits[400];
  char* end = std::to_chars(digits, std::end(digits), number, std::chars_format::fixed).ptr;
  return {.kind = kNumber, .text = std::string(digits, end)};
}

Tree Tree::Bool(bool value) { return {.kind = kBool, .text = value ? "true" : "false"}; }
Tree Tree::List(std::vector<Tree> items) { return {.kind = kList, .items = std::move(items)}; }
Tree Tree::Mapping() { return {.kind = kMapping}; }

const Tree& Tree::operator[](std::string_view name) const {
  static const Tree& absent = *new Tree;
  const auto found = std::ranges::find(items, name, &Tree::key);
  return kind == kMapping && found != items.end() ? *found : absent;
}

Tree& Tree::At(std::string_view name) {
  if (!(*this)[name]) Set(name, Mapping());
  return *std::ranges::find(items, name, &Tree::key);
}

void Tree::Set(std::string_view name, Tree value) {
  kind = kMapping;
  value.key = name;
  const auto found = std::ranges::find(items, name, &Tree::key);
  if (found == items.end()) {
    if (value) items.push_back(std::move(value));
  } else if (value) {
    *found = std::move(value);
  } else {
    items.erase(found);
  }
}

std::span<const Tree> Tree::Entries() const {
  if (kind == kList) return items;
  return {this, kind == kAbsent ? 0U : 1U};
}

double Tree::number() const {
  double value = 0;
  return absl::SimpleAtod(text, &value) ? value : 0;
}

std::vector<double> Tree::numbers() const {
  std::vector<double> values;
  CopyTo(values);
  return values;
}

std::vector<std::string> Tree::texts() const {
  std::vector<std::string> values;
  CopyTo(values);
  return values;
}

void Tree::CopyTo(std::string& target) const {
  if (*this) target = text;
}

void Tree::CopyTo(bool& target) const {
  if (*this) target = is_true();
}

std::string Where(const Tree& tree) {
  return tree.line > 0 ? absl::StrCat("line ", tree.line, ": ") : "";
}

}  // namespace octet::internal
