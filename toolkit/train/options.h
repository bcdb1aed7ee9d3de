// Checking the settings of a training run.
#ifndef OCTET_TOOLKIT_TRAIN_OPTIONS_H_
#define OCTET_TOOLKIT_TRAIN_OPTIONS_H_

#include "graph/base/status.h"
#include "octet/train.h"

namespace octet::internal {

// Refuses values out of range, and settings that would have no effect.
absl::Status CheckTraining(const TrainOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OPTIONS_H_
