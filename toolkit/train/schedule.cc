#include "toolkit/train/schedule.h"

#include <cmath>
#include <numbers>

namespace octet::internal {

double RateFactor(const OptimizerOptions& options, const Clock& clock) {
  const int64_t warmup =
      options.warmup_steps.value_or(options.learning_rate ? 0 : clock.total_steps / 20);
  if (clock.step < warmup) return static_cast<double>(clock.step + 1) / static_cast<double>(warmup);
  switch (options.schedule) {
    case RateSchedule::kStep: {
      const int64_t decays = clock.epoch() / options.decay_epochs;
      return std::pow(options.decay_factor, decays);
    }
    case RateSchedule::kCosine: {
      const double elapsed = static_cast<double>(clock.step - warmup) /
                             static_cast<double>(clock.total_steps - warmup);
      return (1 + std::cos(std::numbers::pi * elapsed)) / 2;
    }
    case RateSchedule::kConstant:
      break;
  }
  return 1;
}

bool IsValidationDue(const ValidationOptions& options, int64_t finished_epochs) {
  const auto later = options.dynamic_intervals.upper_bound(finished_epochs);
  const int64_t interval =
      later == options.dynamic_intervals.begin() ? options.interval : std::prev(later)->second;
  return finished_epochs >= options.begin && finished_epochs % interval == 0;
}

}  // namespace octet::internal
