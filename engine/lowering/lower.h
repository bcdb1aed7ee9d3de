// From a typed stage to a plan.
#ifndef OCTET_ENGINE_LOWERING_LOWER_H_
#define OCTET_ENGINE_LOWERING_LOWER_H_

#include "engine/lowering/outline.h"
#include "engine/lowering/typed_stage.h"
#include "engine/plan/plan.h"

namespace octet::internal {

// `outline` is one for the stage's signature. The plan must not outlive the Stage.
absl::StatusOr<Plan> Lower(TypedStage stage, const Outline& outline, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_LOWER_H_
