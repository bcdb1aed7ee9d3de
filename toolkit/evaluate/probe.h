// A first look at what a model makes of labelled data.
#ifndef OCTET_TOOLKIT_EVALUATE_PROBE_H_
#define OCTET_TOOLKIT_EVALUATE_PROBE_H_

#include <set>
#include <vector>

#include "engine/session.h"
#include "quant/samples/dataset.h"
#include "toolkit/data/metrics/metric.h"

namespace octet::internal {

class Probe {
 public:
  // `model` and `data` must outlive the probe.
  Probe(const Session& model, const Dataset& data, size_t scored_output, ProgressCallback progress)
      : model_(model), data_(data), scored_output_(scored_output), progress_(std::move(progress)) {}

  // The batches not given before, among enough for so many samples, spread over all the data.
  std::vector<int64_t> MoreBatches(int64_t samples);
  bool has_seen_all() const { return std::ssize(seen_) == data_.batch_count(); }

  // Gives `take` each batch in turn, with the labels as its target.
  absl::Status Run(const std::vector<int64_t>& indices,
                   const std::function<absl::Status(const ScoredBatch&)>& take) const;

 private:
  const Session& model_;
  const Dataset& data_;
  size_t scored_output_;
  ProgressCallback progress_;
  std::set<int64_t> seen_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_PROBE_H_
