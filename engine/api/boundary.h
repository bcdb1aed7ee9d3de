// Where internal statuses and exceptions become the public API's errors.
#ifndef OCTET_ENGINE_API_BOUNDARY_H_
#define OCTET_ENGINE_API_BOUNDARY_H_

#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "graph/base/status.h"
#include "octet/result.h"

namespace octet::internal {

inline Error ToError(const absl::Status& status) {
  ErrorCode code = ErrorCode::kInvalidInput;
  if (absl::IsUnimplemented(status)) code = ErrorCode::kUnsupported;
  if (absl::IsNotFound(status) || absl::IsPermissionDenied(status) || absl::IsUnavailable(status))
    code = ErrorCode::kFile;
  if (absl::IsResourceExhausted(status)) code = ErrorCode::kOutOfResources;
  if (absl::IsCancelled(status)) code = ErrorCode::kCancelled;
  if (absl::IsInternal(status)) code = ErrorCode::kInternal;
  return {code, std::string(status.message())};
}

// The way back, for an error that a caller's callback returned.
inline absl::Status ToStatus(const Error& error) {
  switch (error.code) {
    case ErrorCode::kInvalidInput:
      return absl::InvalidArgumentError(error.message);
    case ErrorCode::kUnsupported:
      return absl::UnimplementedError(error.message);
    case ErrorCode::kFile:
      return absl::NotFoundError(error.message);
    case ErrorCode::kOutOfResources:
      return absl::ResourceExhaustedError(error.message);
    case ErrorCode::kCancelled:
      return absl::CancelledError(error.message);
    default:
      return absl::InternalError(error.message);
  }
}

inline Result<void> ToResult(const absl::Status& status) {
  return status.ok() ? Result<void>() : ToError(status);
}

template <typename T>
Result<T> ToResult(absl::StatusOr<T> result) {
  if (!result.ok()) return ToError(result.status());
  return *std::move(result);
}

// Calls `body`, which returns a Status or StatusOr, and lets no exception out.
template <typename Body>
auto AtBoundary(const Body& body) -> decltype(ToResult(body())) {
  try {
    return ToResult(body());
  } catch (const std::bad_alloc&) {
    return Error{ErrorCode::kOutOfResources, "out of memory; use smaller inputs or batches"};
  } catch (const std::exception& exception) {
    return Error{ErrorCode::kInternal, exception.what()};
  } catch (...) {
    return Error{ErrorCode::kInternal, "a callback threw an exception"};
  }
}

}  // namespace octet::internal

#endif  // OCTET_ENGINE_API_BOUNDARY_H_
