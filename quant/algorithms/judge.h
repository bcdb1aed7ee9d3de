// How far a quantized model's outputs are from the float model's, on samples kept for the purpose.
#ifndef OCTET_QUANT_ALGORITHMS_JUDGE_H_
#define OCTET_QUANT_ALGORITHMS_JUDGE_H_

#include <map>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/calibration/samples.h"

namespace octet::internal {

class Judge {
 public:
  // Runs the float graph, and keeps a bounded part of each output.
  static absl::StatusOr<Judge> Create(const Graph& graph, Samples samples, Workspace workspace);

  int64_t sample_count() const { return samples_.size(); }

  // Noise over signal, averaged over the float outputs, on the first `samples`. The noise of
  // separate layers roughly adds up.
  absl::StatusOr<double> NoiseRatio(Graph graph, int64_t samples = INT64_MAX) const;

 private:
  Judge(Samples samples, Workspace workspace)
      : samples_(std::move(samples)), workspace_(std::move(workspace)) {}

  Samples samples_;
  Workspace workspace_;
  std::map<uint64_t, std::vector<std::vector<float>>> references_;  // By sample hash, and output.
};

// The SQNR of a noise ratio.
double ToDecibels(double noise_ratio);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_JUDGE_H_
