// Assertions on absl::Status and absl::StatusOr.
#ifndef OCTET_TESTS_SUPPORT_STATUS_H_
#define OCTET_TESTS_SUPPORT_STATUS_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "graph/base/status.h"
#include "gtest/gtest.h"

namespace octet::internal {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Fails the test with the error's message, by an exception that GoogleTest catches.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// EXPECT_THAT(result, FailsWith("part of the message"))
MATCHER_P(FailsWith, part, "fails with a message that has " + testing::PrintToString(part)) {
  *result_listener << StatusOf(arg);
  return !StatusOf(arg).ok() && StatusOf(arg).message().find(part) != std::string::npos;
}

}  // namespace octet::internal

#endif  // OCTET_TESTS_SUPPORT_STATUS_H_
