// Errors are values. A message names what failed, why, and what to do about it.
#ifndef OCTET_GRAPH_BASE_STATUS_H_
#define OCTET_GRAPH_BASE_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace octet::internal {

template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// For valid ONNX that Octet does not handle; the message names the feature.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Puts "context: " before the message of a failed status.
inline absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> WithContext(absl::StatusOr<T> result, std::string_view context) {
  if (result.ok()) return result;
  return WithContext(result.status(), context);
}

#define OCTET_RETURN_IF_ERROR(...)                                       \
  do {                                                                   \
    if (absl::Status octet_status = (__VA_ARGS__); !octet_status.ok()) { \
      return octet_status;                                               \
    }                                                                    \
  } while (false)

// Returns Invalid(...) unless the condition holds.
#define OCTET_REQUIRE(condition, ...)                                 \
  do {                                                                \
    if (!(condition)) return ::octet::internal::Invalid(__VA_ARGS__); \
  } while (false)

#define OCTET_JOIN_EXPANDED(a, b) a##b
#define OCTET_JOIN(a, b) OCTET_JOIN_EXPANDED(a, b)
#define OCTET_ASSIGN_THROUGH(result, target, ...)        \
  auto result = (__VA_ARGS__);                           \
  if (!(result).ok()) return std::move(result).status(); \
  target = *std::move(result)
#define OCTET_ASSIGN_OR_RETURN(target, ...) \
  OCTET_ASSIGN_THROUGH(OCTET_JOIN(octet_result_, __LINE__), target, __VA_ARGS__)

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_STATUS_H_
