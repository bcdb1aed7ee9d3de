// How a command ends early.
#ifndef OCTET_CLI_FAILURE_H_
#define OCTET_CLI_FAILURE_H_

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "octet/result.h"

namespace octet::internal {

enum class ExitCode { kDone = 0, kFailed = 1, kWrongUsage = 2, kGoalMissed = 3 };

// Thrown by flags and commands, as CLI11 throws, and caught by whoever runs them.
struct Failure : std::runtime_error {
  Failure(const Error& error, ExitCode exit_code)
      : std::runtime_error(error.message), code(error.code), exit_code(exit_code) {}

  ErrorCode code;
  ExitCode exit_code;
};

template <typename T>
T Must(Result<T> result) {
  if (!result) throw Failure(result.error(), ExitCode::kFailed);
  return *std::move(result);
}

// These two end in wrong usage.
inline void Require(const Result<void>& check) {
  if (!check) throw Failure(check.error(), ExitCode::kWrongUsage);
}

template <typename... Parts>
void Require(bool condition, const Parts&... message) {
  if (!condition) Require(Error{ErrorCode::kInvalidInput, absl::StrCat(message...)});
}

}  // namespace octet::internal

#endif  // OCTET_CLI_FAILURE_H_
