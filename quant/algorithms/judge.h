// How far a quantized model's outputs are from the float model's, on samples kept for the purpose.
#ifndef OCTET_QUANT_ALGORITHMS_JUDGE_H_
#define OCTET_QUANT_ALGORITHMS_JUDGE_H_

#include <map>

#include "graph/ir/graph.h"
#include "quant/calibration/samples.h"
#include "quant/comparison/comparison.h"

namespace octet::internal {

class Judge {
 public:
  // Runs the float graph, and keeps a bounded part of each output.
  static absl::StatusOr<Judge> Create(const Graph& graph, Samples samples, Workspace workspace);

  int64_t sample_count() const { return samples_.size(); }

  // On the first `samples`.
  absl::StatusOr<Comparison> Compare(Graph graph, int64_t samples = INT64_MAX) const;
  // Of that comparison. The noise of separate layers roughly adds up.
  absl::StatusOr<double> NoiseRatio(Graph graph, int64_t samples = INT64_MAX) const;

 private:
  Judge(const Graph& graph, Samples samples, Workspace workspace)
      : blank_(graph), samples_(std::move(samples)), workspace_(std::move(workspace)) {}

  Comparison blank_;
  Samples samples_;
  Workspace workspace_;
  std::map<uint64_t, Comparison::Reference> references_;  // By sample hash.
};

// The SQNR of a noise ratio.
double ToDecibels(double noise_ratio);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_JUDGE_H_
