// Following and ending long work.
#ifndef OCTET_PROGRESS_H_
#define OCTET_PROGRESS_H_

#include <cstdint>
#include <functional>
#include <string_view>

namespace octet {

// Called now and then on the caller's thread. Returning false ends the work with
// ErrorCode::kCancelled.
using ProgressCallback = std::function<bool(std::string_view stage, int64_t done, int64_t total)>;

}  // namespace octet

#endif  // OCTET_PROGRESS_H_
