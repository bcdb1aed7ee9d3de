// The calls of one step that fall to this rank.
#ifndef OCTET_TOOLKIT_TRAIN_STEP_CALLS_H_
#define OCTET_TOOLKIT_TRAIN_STEP_CALLS_H_

#include <functional>
#include <vector>

#include "toolkit/train/objective.h"
#include "toolkit/train/operators/definitions.h"
#include "toolkit/train/sampler.h"

namespace octet::internal {

// One process joins the samples of a step into as few whole calls as it can. This is a rank's part
// of one.
struct StepCall {
  Batch batch;
  int64_t whole = 0;  // The number of the whole call.
  double share = 1;   // Of the step's loss.
  double part = 1;    // Of the whole call's samples; 0 if the batch only stands in.
  bool is_first_part = true;

  BatchPart kind() const {
    return part == 1 ? BatchPart::kWhole : part > 0 ? BatchPart::kSome : BatchPart::kNone;
  }
};

// Each rank reads an equal share, and passes each call through `prepare`. If the ranks must run
// their parts `in_step`, every rank gets one of each call that is split, and those come first.
absl::StatusOr<std::vector<StepCall>> ReadStep(
    Sampler& sampler, int64_t step, const Objective& objective, bool in_step,
    const std::function<Batch(Batch call, int64_t index)>& prepare);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_STEP_CALLS_H_
