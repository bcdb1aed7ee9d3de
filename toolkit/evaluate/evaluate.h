// Scoring, timing and describing model files, as the public functions of the same names do.
#ifndef OCTET_TOOLKIT_EVALUATE_EVALUATE_H_
#define OCTET_TOOLKIT_EVALUATE_EVALUATE_H_

#include <string>
#include <vector>

#include "graph/base/status.h"
#include "octet/evaluate.h"
#include "octet/inspect.h"

namespace octet::internal {

// Where `data` leaves its classes open, those of `calibration` settle them.
absl::StatusOr<Evaluation> EvaluateFiles(const std::vector<std::string>& paths, const Data& data,
                                         const EvaluateOptions& options,
                                         const Data& calibration = {});

// The same for a model and what the team's leader has written from it. All ranks get one status.
absl::StatusOr<Evaluation> EvaluateWritten(const std::string& model_path,
                                           const std::string& written_path, const Data& data,
                                           const EvaluateOptions& options,
                                           const Data& calibration = {});
absl::StatusOr<BenchmarkReport> BenchmarkFiles(const std::vector<std::string>& paths,
                                               const BenchmarkOptions& options);

absl::StatusOr<ModelInfo> InspectFile(const std::string& path);

int64_t BytesOfModel(const std::string& path);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_EVALUATE_H_
