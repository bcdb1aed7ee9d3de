// Progress on standard error: a bar on a terminal, sparse lines otherwise.
#ifndef OCTET_CLI_PROGRESS_H_
#define OCTET_CLI_PROGRESS_H_

#include <chrono>
#include <string_view>

namespace octet::internal {

class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();  // Erases the bar.

  void Show(std::string_view stage, int64_t done, int64_t total);

 private:
  bool on_terminal_;
  bool bar_visible_ = false;
  std::chrono::steady_clock::time_point last_shown_ = std::chrono::steady_clock::now();
};

}  // namespace octet::internal

#endif  // OCTET_CLI_PROGRESS_H_
