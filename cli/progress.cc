#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_format.h"

namespace octet::internal {
namespace {

constexpr std::chrono::milliseconds kBarInterval(100);
constexpr std::chrono::milliseconds kLineInterval(5000);
constexpr int kBarWidth = 30;
constexpr char kEraseLine[] = "\r\x1b[K";

}  // namespace

ProgressDisplay::ProgressDisplay() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressDisplay::~ProgressDisplay() {
  if (bar_visible_) std::fputs(kEraseLine, stderr);
}

void ProgressDisplay::Show(std::string_view stage, int64_t done, int64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_shown_ < (on_terminal_ ? kBarInterval : kLineInterval)) return;
  last_shown_ = now;
  if (!on_terminal_) {
    absl::FPrintF(stderr, "%s: %d of %d\n", stage, done, total);
    return;
  }
  std::string bar(std::clamp<int64_t>(kBarWidth * done / std::max<int64_t>(total, 1), 0, kBarWidth),
                  '#');
  bar.resize(kBarWidth, '.');
  absl::FPrintF(stderr, "%s%s [%s] %d/%d", kEraseLine, stage, bar, done, total);
  bar_visible_ = true;
}

}  // namespace octet::internal
