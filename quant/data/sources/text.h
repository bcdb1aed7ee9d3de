// Text files as people and spreadsheets save them.
#ifndef OCTET_QUANT_DATA_SOURCES_TEXT_H_
#define OCTET_QUANT_DATA_SOURCES_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "graph/base/status.h"

namespace octet::internal {

// UTF-8 without a byte order mark, from UTF-8 or from UTF-16 with one.
absl::StatusOr<std::string> ReadText(const std::string& path);

// The same, cut at LF, CRLF or CR, and without the blanks around each line.
absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path);

// The fields of a CSV line, unquoted and trimmed.
std::vector<std::string> SplitFields(std::string_view line, char delimiter);

}  // namespace octet::internal

#endif  // OCTET_QUANT_DATA_SOURCES_TEXT_H_
