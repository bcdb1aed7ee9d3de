#include "toolkit/data/sources/class_names.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "toolkit/data/sources/text.h"
#include "yaml-cpp/yaml.h"

namespace octet::internal {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kMaxClasses = 1'000'000;
constexpr size_t kMaxClassBytes = 16 << 20;
constexpr char kFieldDelimiters[] = ",;\t|:";
constexpr const char* kNameKeys[] = {kClassNamesKey, "names",    "class_names", "classes",
                                     "labels",       "id2label", "label2id",    "class_to_idx"};
constexpr std::string_view kHeaderWords[] = {"name",      "names",     "class",  "classes",
                                             "classname", "label",     "labels", "labelname",
                                             "category",  "classnames"};

std::optional<int64_t> AsClassNumber(std::string_view text) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number < 0 || number >= kMaxClasses) return std::nullopt;
  return number;
}

// In lower case, without blanks and the punctuation that stands in for them.
std::string Plain(std::string_view name) {
  std::string plain = absl::AsciiStrToLower(name);
  std::erase_if(plain, [](char letter) { return absl::StrContains(" _-/\"'", letter); });
  return plain;
}

void Put(int64_t number, std::string name, Names& names) {
  names.resize(std::max<size_t>(names.size(), number + 1));
  names[number] = std::move(name);
}

// The number that begins a line as in "3: cat" or "3,cat", and the rest.
std::optional<std::pair<int64_t, std::string>> SplitNumbered(const std::string& line) {
  const size_t end = line.find_first_of(kFieldDelimiters);
  if (end == std::string::npos) return std::nullopt;
  const std::optional<int64_t> number = AsClassNumber(Unquote(line.substr(0, end)));
  if (!number || line.find_first_not_of(",;\t|: ", end) == std::string::npos) return std::nullopt;
  return std::pair(*number, Unquote(line.substr(end + 1)));
}

Names FromLines(Names lines) {
  std::erase_if(lines, [](const std::string& line) {
    return IsBlankRow(line) || line.starts_with("# ") || line.starts_with("sep=");
  });
  if (lines.size() == 1) return SplitFields(lines[0], ',');
  // Numbered rows may have a title and a header above them.
  const auto is_numbered = [](const std::string& line) { return SplitNumbered(line).has_value(); };
  const std::span<const std::string> rows(std::ranges::find_if(lines, is_numbered), lines.end());
  if (rows.size() < 2 || !std::ranges::all_of(rows, is_numbered)) return lines;
  Names names;
  for (const std::string& row : rows) {
    auto [number, name] = *SplitNumbered(row);
    Put(number, std::move(name), names);
  }
  return names;
}

// A name, or a list of its synonyms.
std::string NameOf(const YAML::Node& node) {
  std::string name = node.IsScalar() ? node.Scalar() : "";
  for (size_t i = 0; node.IsSequence() && i < std::min<size_t>(node.size(), 8); ++i)
    absl::StrAppend(&name, i > 0 ? "," : "", node[i].as<std::string>());
  return name;
}

Names FromCollection(const YAML::Node& node) {
  Names names;
  size_t bytes = 0;  // Aliases can repeat a long name.
  for (const auto& item : node) {
    std::optional<int64_t> number = std::ssize(names);
    std::string name = NameOf(node.IsMap() ? item.second : YAML::Node(item));
    // In {"10": 2}, the quoted one is the name.
    if (node.IsMap() &&
        (!(number = AsClassNumber(NameOf(item.first))) ||
         (item.first.Tag() == "!" && item.second.Tag() != "!" && AsClassNumber(name)))) {
      number = AsClassNumber(name);
      name = NameOf(item.first);
    }
    bytes += name.size();
    if (!number || bytes > kMaxClassBytes) return {};
    Put(*number, std::move(name), names);
  }
  return names;
}

// YAML also reads JSON, and lists and dicts as Python prints them.
absl::StatusOr<Names> FromYaml(const std::string& text) {
  try {
    const YAML::Node root = YAML::Load(text);
    for (const char* key : kNameKeys) {
      if (root.IsMap() && root[key] && !root[key].IsScalar()) return FromCollection(root[key]);
    }
    return FromCollection(root);
  } catch (const YAML::Exception& exception) {
    return Invalid("line ", exception.mark.line + 1, ": ", exception.msg,
                   "; write one class name a line, in a .txt file");
  }
}

Names Parts(const std::string& name) {
  Names parts = absl::StrSplit(name, absl::ByAnyChar(kFieldDelimiters), absl::SkipWhitespace());
  if (parts.empty()) return parts;
  // A first word with a digit is a number or a code.
  const std::pair<std::string, std::string> words =
      absl::StrSplit(parts[0], absl::MaxSplits(' ', 1));
  if (!words.second.empty() && std::ranges::any_of(words.first, absl::ascii_isdigit))
    parts.insert(parts.end(), {words.first, words.second});
  return parts;
}

bool IsHeader(const std::string& line) {
  return std::ranges::any_of(Parts(line), [](const std::string& part) {
    return std::ranges::count(kHeaderWords, Plain(part)) > 0;
  });
}

}  // namespace

std::string ToClassRecord(const Names& names) {
  return nlohmann::json(names).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

absl::StatusOr<ClassNames> ReadClassFile(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  OCTET_REQUIRE(text.size() <= kMaxClassBytes, path,
                ": is over the limit of 16 MiB for class names; name another file");
  const bool is_structured =
      std::ranges::any_of(std::array{".json", ".yaml", ".yml"},
                          [&](const char* end) { return absl::EndsWithIgnoreCase(path, end); }) ||
      text.starts_with('{');
  OCTET_ASSIGN_OR_RETURN(Names names, is_structured
                                          ? WithContext(FromYaml(text), path)
                                          : absl::StatusOr<Names>(FromLines(SplitLines(text))));
  OCTET_REQUIRE(!names.empty(), path, ": names no class; write one name a line");
  return ClassNames{std::move(names), path};
}

ClassNames ClassNamesIn(const std::map<std::string, std::string>& metadata) {
  for (const char* key : kNameKeys) {
    const auto found = metadata.find(key);
    if (found == metadata.end() || found->second.size() > kMaxClassBytes) continue;
    const std::string& text = found->second;
    const bool is_structured = text.starts_with('{') || text.starts_with('[');
    if (!is_structured && text.find_first_of(",\n") == std::string::npos) continue;
    Names names = is_structured ? FromYaml(text).value_or(Names()) : FromLines(SplitLines(text));
    if (!names.empty()) return {std::move(names), "the model's metadata"};
  }
  return {};
}

void TrimToCount(int64_t count, Names& names) {
  const int64_t extra = std::ssize(names) - count;
  if (count <= 0 || extra <= 0) return;
  if (std::ranges::count(names, "") == extra) {
    std::erase(names, "");
  } else if (IsHeader(names[extra - 1])) {
    names.erase(names.begin(), names.begin() + extra);
  }
}

std::vector<std::optional<int64_t>> LookUpClasses(const std::vector<LabelClass>& classes,
                                                  const Names& names) {
  // A spelling that fits several names has no place.
  using Places = std::map<std::string, std::optional<int64_t>>;
  Places exact;
  Places plain;
  Places by_part;
  for (int64_t place = 0; place < std::ssize(names); ++place) {
    const auto add = [place](const std::string& spelling, Places& places) {
      if (spelling.empty()) return;
      std::optional<int64_t>& known = places.try_emplace(spelling, place).first->second;
      if (known != place) known.reset();
    };
    if (names[place].empty()) continue;
    add(names[place], exact);
    add(Plain(names[place]), plain);
    for (const std::string& part : Parts(names[place])) add(Plain(part), by_part);
  }
  std::vector<std::optional<int64_t>> found;
  for (const LabelClass& each : classes) {
    const std::string spelling = Plain(each.name);
    found.push_back(exact.contains(each.name)
                        ? exact[each.name]
                        : (plain.contains(spelling) ? plain[spelling] : by_part[spelling]));
  }
  return found;
}

}  // namespace octet::internal
