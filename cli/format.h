// Text for people.
#ifndef OCTET_CLI_FORMAT_H_
#define OCTET_CLI_FORMAT_H_

#include <string>
#include <string_view>
#include <vector>

#include "octet/model.h"

namespace octet::internal {

// With control characters replaced, so that a name from a stranger's
// model cannot drive the terminal. Line feeds stay.
std::string Printable(std::string_view text);

// Aligned columns. Each letter of `alignment` is l or r.
std::string FormatTable(std::string_view alignment,
                        const std::vector<std::vector<std::string>>& rows);

std::string FormatBytes(int64_t bytes);
std::string FormatMilliseconds(double milliseconds);
std::string FormatPercent(double share);
std::string FormatDecibels(double decibels);

// Data in memory has no name.
inline std::string FormatDataName(const std::string& name) {
  return name.empty() ? "the given data" : name;
}

// "[?,3,224,224]"
std::string FormatShape(const Shape& shape);
// "float32[?,3,224,224]"
std::string FormatType(const TensorInfo& info);
}  // namespace octet::internal

#endif  // OCTET_CLI_FORMAT_H_
