// What a training run reads, and must never overwrite.
#ifndef OCTET_QUANT_API_TRAINING_INPUTS_H_
#define OCTET_QUANT_API_TRAINING_INPUTS_H_

#include <string>
#include <vector>

#include "octet/train.h"
#include "quant/data/sources/open.h"
#include "quant/recipe/rules.h"

namespace octet::internal {

inline std::vector<std::string> TrainingInputs(const std::string& model_path, const Data& data,
                                               const TrainOptions& options) {
  std::vector<std::string> paths = InputPaths(model_path, data, options.qat.quantize);
  for (std::string& path : PathsOf(options.validation.data)) paths.push_back(std::move(path));
  return paths;
}

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_TRAINING_INPUTS_H_
