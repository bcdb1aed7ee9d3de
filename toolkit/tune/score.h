// The one number that tuning holds to its goal.
#ifndef OCTET_TOOLKIT_TUNE_SCORE_H_
#define OCTET_TOOLKIT_TUNE_SCORE_H_

#include <string>
#include <vector>

#include "octet/tune.h"
#include "quant/samples/dataset.h"
#include "toolkit/evaluate/loaded_model.h"

namespace octet::internal {

class GoalScorer {
 public:
  // Chooses the metric. The arguments must outlive the scorer.
  static absl::StatusOr<GoalScorer> Create(const LoadedModel& reference, const Dataset& data,
                                           const TuneOptions& options);

  const std::string& metric() const { return metric_; }
  bool higher_is_better() const { return higher_is_better_; }

  absl::StatusOr<double> Score(const LoadedModel& model);

 private:
  GoalScorer(const LoadedModel& reference, const Dataset& data, const TuneOptions& options)
      : reference_(reference), data_(data), options_(options) {}
  absl::Status ChooseMetric();
  absl::StatusOr<double> AskCaller(const Graph& graph) const;
  absl::StatusOr<std::vector<Tensor>> ReferenceOutputs(int64_t index, const Batch& batch);

  const LoadedModel& reference_;
  const Dataset& data_;
  const TuneOptions& options_;
  std::string metric_ = "custom";
  bool higher_is_better_ = true;
  bool needs_reference_ = false;
  std::map<int64_t, std::vector<Tensor>> kept_outputs_;  // By batch, as far as memory allows.
  size_t kept_bytes_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_SCORE_H_
