#include "cli/format.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "octet/inspect.h"

namespace octet::internal {

std::string Printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](char c) { return c != '\n' && absl::ascii_iscntrl(c); }, '?');
  return result;
}

std::string FormatTable(std::string_view alignment,
                        const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string fill(widths[i] - row[i].size(), ' ');
      absl::StrAppend(&line, "  ", alignment[i] == 'r' ? fill + row[i] : row[i] + fill);
    }
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1000) return absl::StrFormat("%d B", bytes);
  const double kilobytes = static_cast<double>(bytes) / 1e3;
  return kilobytes < 1000 ? absl::StrFormat("%.1f kB", kilobytes)
                          : absl::StrFormat("%.2f MB", kilobytes / 1e3);
}

std::string FormatMilliseconds(double milliseconds) {
  return absl::StrFormat("%.*f ms", milliseconds < 10 ? 3 : 2, milliseconds);
}

std::string FormatPercent(double share) {
  // Nearly all is not all.
  return absl::StrFormat("%.1f%%", share < 1 ? std::min(100 * share, 99.9) : 100 * share);
}

std::string FormatDecibels(double decibels) {
  return decibels == INFINITY ? "exact" : absl::StrFormat("%.1f dB", decibels);
}

std::string FormatShape(const Shape& shape) {
  const auto append = [](std::string* out, int64_t extent) {
    *out += extent < 0 ? "?" : absl::StrCat(extent);
  };
  return absl::StrCat("[", absl::StrJoin(shape, ",", append), "]");
}

std::string FormatType(const TensorInfo& info) {
  return absl::StrCat(DTypeName(info.dtype), info.shape ? FormatShape(*info.shape) : "[...]");
}

}  // namespace octet::internal
