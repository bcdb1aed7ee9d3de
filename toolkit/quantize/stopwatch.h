// The time since an object was made.
#ifndef OCTET_TOOLKIT_QUANTIZE_STOPWATCH_H_
#define OCTET_TOOLKIT_QUANTIZE_STOPWATCH_H_

#include <chrono>

namespace octet::internal {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_QUANTIZE_STOPWATCH_H_
