// The metrics of one model over a stream of batches.
#ifndef OCTET_QUANT_API_EVALUATION_SCORER_H_
#define OCTET_QUANT_API_EVALUATION_SCORER_H_

#include <memory>
#include <span>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/data/dataset.h"
#include "quant/data/fidelity.h"
#include "quant/data/metrics/metric.h"

namespace octet::internal {

class Scorer {
 public:
  // `compared`: whether other models will be compared with the reference, or this one is. Without a
  // reference of its own, it leaves out the metrics that need one.
  static absl::StatusOr<Scorer> Create(std::span<const Port> outputs,
                                       const EvaluateOptions& options, bool compared);

  // `reference` is empty, or the reference model's outputs in the same order. The first batch
  // settles which metrics there are.
  absl::Status Add(const Batch& batch, std::span<const Tensor> outputs,
                   std::span<const Tensor> reference);

  ModelScore Score() const;

  // How many classes the scored output has, by the first batch's labels; 0 if that is unknown.
  int64_t classes() const { return classes_; }

 private:
  struct Entry {
    const MetricKind* kind;
    bool uses_labels;
    std::unique_ptr<Metric> metric;
  };

  Scorer() = default;
  absl::Status ChooseMetrics(const Tensor& output, const Tensor& labels, bool has_reference);

  EvaluateOptions options_;
  std::vector<std::string> output_names_;
  size_t scored_output_ = 0;
  bool compared_ = false;
  bool started_ = false;
  int64_t classes_ = 0;
  std::vector<Entry> entries_;
  std::vector<Fidelity> fidelities_;  // Per output, if there is a reference.
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_EVALUATION_SCORER_H_
