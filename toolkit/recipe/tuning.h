// The section `tuning`.
#ifndef OCTET_TOOLKIT_RECIPE_TUNING_H_
#define OCTET_TOOLKIT_RECIPE_TUNING_H_

#include "octet/tune.h"
#include "toolkit/recipe/schema.h"

namespace octet::internal {

Key TuningKey();

// Adds the default goal to the resolved section, and reads it into options that hold the metrics.
absl::Status ReadTuning(Tree& section, TuneOptions& options, Notes& notes);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_TUNING_H_
