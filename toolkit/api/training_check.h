// The closing comparison of a trained model with the given one.
#ifndef OCTET_TOOLKIT_API_TRAINING_CHECK_H_
#define OCTET_TOOLKIT_API_TRAINING_CHECK_H_

#include "graph/base/status.h"
#include "octet/train.h"

namespace octet::internal {

// Fills in the report's check, on the validation data or else on a little of `data`, and warns of a
// model that is far from the one it was to match. A failure to compare them is only a warning.
absl::Status CheckTrained(const std::string& model_path, const Data& data,
                          const std::string& output_path, const TrainOptions& options,
                          TrainReport& report);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_TRAINING_CHECK_H_
