// Tuning's time budget, and its caller's wish to stop.
#ifndef OCTET_TOOLKIT_TUNE_BUDGET_H_
#define OCTET_TOOLKIT_TUNE_BUDGET_H_

#include <cmath>
#include <string_view>
#include <utility>

#include "graph/base/status.h"
#include "octet/progress.h"
#include "quant/team/team.h"
#include "toolkit/quantize/stopwatch.h"

namespace octet::internal {

class TimeBudget {
 public:
  // 0 seconds are no limit.
  TimeBudget(double seconds, ProgressCallback caller)
      : deadline_(seconds > 0 ? seconds : INFINITY), caller_(std::move(caller)) {}

  double elapsed() const { return watch_.seconds(); }
  bool is_limited() const { return !std::isinf(deadline_); }

  // A cancellation once the time is up, or the caller has asked for one.
  absl::Status Check() {
    expired_ = elapsed() + held_back_ > deadline_;
    return cancelled_ || expired_ ? absl::CancelledError("tuning was cancelled") : absl::OkStatus();
  }

  // Whether work that ended so on all ranks ran out of time on one.
  absl::StatusOr<bool> Ended(const absl::Status& status) const {
    if (!absl::IsCancelled(status)) return false;
    OCTET_ASSIGN_OR_RETURN(const bool cancelled, Team::Current().Any(cancelled_));
    return cancelled ? false : Team::Current().Any(expired_);
  }

  // Tells the caller, and refuses when Check does.
  ProgressCallback Progress() {
    return [this](std::string_view stage, int64_t done, int64_t total) {
      cancelled_ = cancelled_ || (caller_ && !caller_(stage, done, total));
      return Check().ok();
    };
  }

  // For a last step that cannot be interrupted.
  void HoldBack(double seconds) { held_back_ = seconds; }

  // Gives `work` only that share of the time that is left.
  template <typename Work>
  absl::Status Within(double share, const Work& work) {
    const double deadline = std::exchange(deadline_, elapsed() + share * (deadline_ - elapsed()));
    absl::Status status = work();
    deadline_ = deadline;
    return status;
  }

 private:
  Stopwatch watch_;
  double deadline_;
  double held_back_ = 0;
  ProgressCallback caller_;
  bool cancelled_ = false;
  bool expired_ = false;  // At the latest check.
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_BUDGET_H_
