// The HTML report on a training run.
#ifndef OCTET_QUANT_API_TRAINING_CURVES_H_
#define OCTET_QUANT_API_TRAINING_CURVES_H_

#include <string>

#include "octet/train.h"

namespace octet::internal {

std::string TrainingPage(const std::string& model_path, const std::string& output_path,
                         const TrainReport& report);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_TRAINING_CURVES_H_
