// octet::Tune in two steps, between which a command can speak.
#ifndef OCTET_QUANT_API_TUNING_TUNE_H_
#define OCTET_QUANT_API_TUNING_TUNE_H_

#include <functional>
#include <string>

#include "graph/base/status.h"
#include "octet/tune.h"

namespace octet::internal {

struct Tuned {
  TuneReport report;
  std::function<absl::Status()> write_page;  // The HTML report, if the options ask for one.
};

absl::StatusOr<Tuned> TuneFile(const std::string& model_path, const Data& data,
                               const std::string& output_path, const TuneOptions& options);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_TUNING_TUNE_H_
