// Errors are values: no function of Octet throws, aborts or prints.
#ifndef OCTET_RESULT_H_
#define OCTET_RESULT_H_

#include <optional>
#include <string>
#include <utility>

// Marks what the shared libraries export.
#define OCTET_API __attribute__((visibility("default")))

namespace octet {

enum class ErrorCode {
  kInvalidInput = 1,    // A bad model, data or setting.
  kUnsupported = 2,     // Valid ONNX that Octet does not handle.
  kFile = 3,            // A file cannot be found, read or written.
  kOutOfResources = 4,  // Memory or disk space ran out, or a stated limit was passed.
  kCancelled = 5,
  kInternal = 6,
};

struct Error {
  ErrorCode code = ErrorCode::kInternal;
  std::string message;  // Names the file or node, the cause and the remedy.
};

// A value or an error. Like std::optional, it must be tested before it is dereferenced.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return value_.has_value(); }
  explicit operator bool() const { return ok(); }
  const Error& error() const { return error_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Error error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : ok_(false), error_(std::move(error)) {}

  bool ok() const { return ok_; }
  explicit operator bool() const { return ok_; }
  const Error& error() const { return error_; }

 private:
  bool ok_ = true;
  Error error_;
};

}  // namespace octet

#endif  // OCTET_RESULT_H_
