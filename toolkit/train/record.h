// What a trained model says of its training.
#ifndef OCTET_TOOLKIT_TRAIN_RECORD_H_
#define OCTET_TOOLKIT_TRAIN_RECORD_H_

#include <string>

#include "octet/train.h"

namespace octet::internal {

// In a model's metadata.
inline constexpr char kTrainingKey[] = "octet.training";

// A JSON object.
std::string TrainingRecord(const TrainOptions& options, const TrainReport& report);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_RECORD_H_
