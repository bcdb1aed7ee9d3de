#ifndef OCTET_TOOLKIT_REPORT_ESCAPE_H_
#define OCTET_TOOLKIT_REPORT_ESCAPE_H_

#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"

namespace octet::internal {

// For an element's content or a quoted attribute.
inline std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_REPORT_ESCAPE_H_
