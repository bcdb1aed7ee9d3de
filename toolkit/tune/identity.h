// Whether a recorded state belongs to this search.
#ifndef OCTET_TOOLKIT_TUNE_IDENTITY_H_
#define OCTET_TOOLKIT_TUNE_IDENTITY_H_

#include <string>

#include "octet/tune.h"
#include "toolkit/evaluate/loaded_model.h"
#include "toolkit/tune/journal.h"

namespace octet::internal {

// A quick sign, from a few batches of the evaluation data.
absl::StatusOr<uint64_t> SubjectOf(const LoadedModel& reference, const Dataset& data,
                                   const std::string& metric, const TuneOptions& options);

// Of all that data, and of what else recorded scores and times depend on.
absl::StatusOr<Journal::Values> CircumstancesOf(const Dataset& data, const TuneOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_IDENTITY_H_
