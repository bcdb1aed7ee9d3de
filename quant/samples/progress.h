// Telling the caller how far long work has come.
#ifndef OCTET_QUANT_SAMPLES_PROGRESS_H_
#define OCTET_QUANT_SAMPLES_PROGRESS_H_

#include <string_view>

#include "absl/status/status.h"
#include "octet/progress.h"

namespace octet::internal {

// Tells `progress`, which may be empty, and turns its refusal into a cancellation.
inline absl::Status ReportProgress(const ProgressCallback& progress, std::string_view stage,
                                   int64_t done, int64_t total) {
  return !progress || progress(stage, done, total)
             ? absl::OkStatus()
             : absl::CancelledError("cancelled by the caller");
}

}  // namespace octet::internal

#endif  // OCTET_QUANT_SAMPLES_PROGRESS_H_
