#include "kernels/threads/contention.h"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>

namespace octet::internal {
namespace {

using std::chrono::milliseconds;
using Duration = ContentionWatch::Duration;

constexpr Duration kReviewPeriod = milliseconds(2);
constexpr Duration kWindow = milliseconds(12);
constexpr Duration kMostLostPerWindow = milliseconds(4);
constexpr Duration kShortestRest = milliseconds(4);
constexpr Duration kLongestRest = milliseconds(256);

}  // namespace

ContentionWatch::Usage ContentionWatch::UsageOfThisThread() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  rusage counts{};
  getrusage(RUSAGE_THREAD, &counts);
  return {std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec), counts.ru_nivcsw};
}

bool ContentionWatch::AddAwake(Duration awake) {
  awake_ += awake;
  return awake_ - reviewed_ >= kReviewPeriod;
}

Duration ContentionWatch::Review(const Usage& usage) {
  const Duration lost = awake_ - (usage.running - window_start_.running);
  // Without a preemption, the time went to waiting for a file or a lock.
  const bool contended = usage.preemptions > window_start_.preemptions &&
                         lost > kMostLostPerWindow && lost > awake_ / 3;
  reviewed_ = awake_;
  if (!contended && awake_ < kWindow) return {};
  window_start_ = usage;
  awake_ = reviewed_ = {};
  rest_ = contended ? std::clamp(4 * rest_, kShortestRest, kLongestRest) : rest_ / 2;
  return contended ? rest_ : Duration();
}

}  // namespace octet::internal
