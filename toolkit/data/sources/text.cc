#include "toolkit/data/sources/text.h"

#include <iconv.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graph/base/files.h"

namespace octet::internal {
namespace {

absl::StatusOr<std::string> FromUtf16(std::string bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  OCTET_REQUIRE(reinterpret_cast<intptr_t>(converter) != -1,
                "is UTF-16, which this system cannot convert; save it as UTF-8");
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  OCTET_REQUIRE(in_left == 0, "is damaged UTF-16; save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadText(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    OCTET_ASSIGN_OR_RETURN(text, WithContext(FromUtf16(std::move(text)), path));
  }
  OCTET_REQUIRE(text.find('\0') == std::string::npos, path,
                ": is damaged, or not text; save it as UTF-8, or as UTF-16 with a byte order mark");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

std::vector<std::string> SplitLines(std::string_view text) {
  std::vector<std::string> lines =
      absl::StrSplit(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}), '\n');
  for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
  return lines;
}

absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  return SplitLines(text);
}

bool IsBlankRow(std::string_view line) {
  return line.find_first_not_of("\t,;| \"\x1a") == std::string_view::npos;
}

std::vector<std::string_view> SplitOutsideQuotes(std::string_view line, char delimiter) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  bool quoted = false;
  bool may_open = true;  // At a field's start, and for a doubled quote.
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && (quoted || may_open)) {
      quoted = !quoted;
      may_open = true;
    } else if (line[i] == delimiter && !quoted) {
      pieces.push_back(line.substr(start, i - start));
      start = i + 1;
      may_open = true;
    } else if (!absl::ascii_isspace(line[i])) {
      may_open = false;
    }
  }
  pieces.push_back(line.substr(start));
  return pieces;
}

std::string Unquote(std::string_view field) {
  field = absl::StripAsciiWhitespace(field);
  if (field.size() < 2 || !field.starts_with('"') || !field.ends_with('"'))
    return std::string(field);
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(field.substr(1, field.size() - 2)),
                             {{"\"\"", "\""}});
}

std::vector<std::string> SplitFields(std::string_view line, char delimiter) {
  const std::vector<std::string_view> pieces = SplitOutsideQuotes(line, delimiter);
  std::vector<std::string> fields(pieces.size());
  std::ranges::transform(pieces, fields.begin(), Unquote);
  return fields;
}

}  // namespace octet::internal
