// Scoring the models that a training run makes.
#ifndef OCTET_TOOLKIT_API_VALIDATOR_H_
#define OCTET_TOOLKIT_API_VALIDATOR_H_

#include <memory>

#include "engine/session.h"
#include "octet/train.h"
#include "toolkit/api/file_job.h"
#include "toolkit/train/training.h"

namespace octet::internal {

class Validator {
 public:
  // Null if the options ask for no validation. `original` is the model before training, which
  // stands in for labels that the data lacks. A mistake in the data or the metrics shows here, and
  // not after the first epoch.
  static absl::StatusOr<std::unique_ptr<Validator>> Create(FileJob& job, const Graph& original,
                                                           const Data& training,
                                                           const ClassNames& of_training,
                                                           const TrainOptions& options);

  absl::StatusOr<Training::Validation> Score(Graph model, int64_t most_batches = INT64_MAX) const;

  // Of the data and the settings.
  absl::StatusOr<uint64_t> Hash() const;

  const OpenedData& data() const { return data_; }

 private:
  absl::StatusOr<std::unique_ptr<Session>> Prepare(Graph model) const;

  std::function<Result<Metrics>(const Model&)> evaluate_;
  EvaluateOptions options_;
  OpenedData data_;
  std::unique_ptr<Session> reference_;  // Null if every metric has labels.
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_VALIDATOR_H_
