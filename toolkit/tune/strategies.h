// The orders in which plans are tried. Each starts with the calibrated plan.
#ifndef OCTET_TOOLKIT_TUNE_STRATEGIES_H_
#define OCTET_TOOLKIT_TUNE_STRATEGIES_H_

#include "toolkit/tune/tuner.h"

namespace octet::internal {

// Runs the strategy of the tuner's options, to its end or until a trial fails.
absl::Status RunStrategy(Tuner& tuner);

// Octet's own: few evaluations, guided by cheap estimates.
absl::Status SearchRanked(Tuner& tuner);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_STRATEGIES_H_
