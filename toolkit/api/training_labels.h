// The class numbers that a training run learns.
#ifndef OCTET_TOOLKIT_API_TRAINING_LABELS_H_
#define OCTET_TOOLKIT_API_TRAINING_LABELS_H_

#include "octet/train.h"
#include "toolkit/data/sources/open.h"

namespace octet::internal {

// SettleLabels for the training set. The result has an origin if its labels are classes.
absl::StatusOr<ClassNames> SettleTrainingLabels(Graph original, const Data& data,
                                                OpenedData& opened, const TrainOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_TRAINING_LABELS_H_
