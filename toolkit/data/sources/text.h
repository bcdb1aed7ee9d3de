// Text files as people and spreadsheets save them.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_TEXT_H_
#define OCTET_TOOLKIT_DATA_SOURCES_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "graph/base/status.h"

namespace octet::internal {

// UTF-8 without a byte order mark, from UTF-8 or from UTF-16 with one.
absl::StatusOr<std::string> ReadText(const std::string& path);

// Cut at LF, CRLF or CR, and without the blanks around each line.
std::vector<std::string> SplitLines(std::string_view text);
absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path);

// Whether it holds nothing but delimiters, as a spreadsheet saves an empty row.
bool IsBlankRow(std::string_view line);

// The fields of a CSV line as they stand in it.
std::vector<std::string_view> SplitOutsideQuotes(std::string_view line, char delimiter);
// One of them without its quotes and blanks.
std::string Unquote(std::string_view field);
// The fields of a CSV line, unquoted and trimmed.
std::vector<std::string> SplitFields(std::string_view line, char delimiter);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_TEXT_H_
