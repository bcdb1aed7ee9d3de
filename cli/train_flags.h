// The flags that say how to train.
#ifndef OCTET_CLI_TRAIN_FLAGS_H_
#define OCTET_CLI_TRAIN_FLAGS_H_

#include "cli/flags.h"
#include "octet/train.h"

namespace octet::internal {

// The pruning flags change every rule that `options` has, or else describe one.
void AddTrainFlags(Flags& flags, TrainOptions& options);

}  // namespace octet::internal

#endif  // OCTET_CLI_TRAIN_FLAGS_H_
