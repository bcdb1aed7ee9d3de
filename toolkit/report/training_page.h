// The HTML report on a training run.
#ifndef OCTET_TOOLKIT_REPORT_TRAINING_PAGE_H_
#define OCTET_TOOLKIT_REPORT_TRAINING_PAGE_H_

#include <string>

#include "octet/train.h"

namespace octet::internal {

std::string TrainingPage(const std::string& model_path, const std::string& output_path,
                         const TrainReport& report);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_REPORT_TRAINING_PAGE_H_
