// The metrics of one model over a stream of batches.
#ifndef OCTET_TOOLKIT_EVALUATE_SCORER_H_
#define OCTET_TOOLKIT_EVALUATE_SCORER_H_

#include <memory>
#include <span>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/comparison/comparison.h"
#include "quant/samples/dataset.h"
#include "toolkit/data/metrics/metric.h"

namespace octet::internal {

// The place of the output of that name; the first for an empty name.
absl::StatusOr<size_t> FindOutput(std::span<const Port> outputs, const std::string& name);

// A call as the metrics read it, with the labels as its target.
ScoredBatch ToScoredBatch(std::span<const Port> inputs, const Batch& batch,
                          std::span<const Tensor> outputs, size_t scored_output);

class Scorer {
 public:
  // `compared`: whether other models will be compared with the reference, or this one is. Without a
  // reference of its own, it leaves out the metrics that need one.
  static absl::StatusOr<Scorer> Create(const Graph& graph, const EvaluateOptions& options,
                                       bool compared);

  // `reference` is empty, or the reference model's outputs in the same order. The first batch
  // settles which metrics there are.
  absl::Status Add(const Batch& batch, std::span<const Tensor> outputs,
                   std::span<const Tensor> reference);

  ModelScore Score() const;
  // Whether the first metric is a distance from the reference.
  bool LeadsWithReference() const {
    return !entries_.empty() && !entries_[0].uses_labels &&
           entries_[0].kind->against != Against::kNothing;
  }

  // Whether the first metric is against labels, and no better than chance.
  bool IsAtChance() const;

 private:
  struct Entry {
    const MetricKind* kind;
    bool uses_labels;
    std::unique_ptr<Metric> metric;
  };

  Scorer() = default;
  absl::Status ChooseMetrics(const Tensor& output, const Tensor& labels, bool has_reference);

  EvaluateOptions options_;
  size_t scored_output_ = 0;
  bool compared_ = false;
  bool started_ = false;
  std::vector<Port> inputs_;
  std::vector<Entry> entries_;
  Comparison comparison_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_SCORER_H_
