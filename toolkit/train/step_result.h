// What the calls of a step add up to, over all ranks.
#ifndef OCTET_TOOLKIT_TRAIN_STEP_RESULT_H_
#define OCTET_TOOLKIT_TRAIN_STEP_RESULT_H_

#include <map>
#include <vector>

#include "toolkit/train/step_program.h"

namespace octet::internal {

struct StepResult {
  float loss = 0;
  double correct = 0;  // Of so many labels:
  double labels = 0;
  std::map<int64_t, std::vector<BatchMoments>> moments;  // By whole call.
  bool has_gradients = false;  // If not, the variables hold those of an earlier step.
};

// Gives every rank the result and the gradients of the whole step. Returns the bytes of those.
absl::StatusOr<int64_t> SumOverRanks(StepResult& result, Variables& variables);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_STEP_RESULT_H_
