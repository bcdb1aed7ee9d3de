// Where a run stands, and what is due there.
#ifndef OCTET_TOOLKIT_TRAIN_SCHEDULE_H_
#define OCTET_TOOLKIT_TRAIN_SCHEDULE_H_

#include <cstdint>

#include "octet/train.h"

namespace octet::internal {

struct Clock {
  int64_t step = 0;  // How many are finished, which is the number of the one under way.
  int64_t steps_per_epoch = 1;
  int64_t total_steps = 1;

  int64_t epoch() const { return step / steps_per_epoch; }  // Counted from 0.
  bool at_epoch_start() const { return step % steps_per_epoch == 0; }
  bool done() const { return step >= total_steps; }
  bool HasReached(const TrainPoint& point) const {
    return (point.step >= 0 && step >= point.step) ||
           (point.epoch > 0 && epoch() + 1 >= point.epoch);
  }
};

// The share of the learning rate that the step takes.
double RateFactor(const OptimizerOptions& options, const Clock& clock);

bool IsValidationDue(const ValidationOptions& options, int64_t finished_epochs);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_SCHEDULE_H_
