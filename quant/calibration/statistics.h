// What calibration measures. It is raw, and independent of the order and batching of the samples.
#ifndef OCTET_QUANT_CALIBRATION_STATISTICS_H_
#define OCTET_QUANT_CALIBRATION_STATISTICS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/calibration/histogram.h"

namespace octet::internal {

// A value to measure.
struct ObservedValue {
  std::string value;
  int64_t channels = 1;  // With 1, the axis does not matter.
  int axis = 1;          // 1, or -1 for the last.
};

struct TensorStatistics {
  std::vector<Histogram> channels;
  int axis = 1;
  int64_t not_finite = 0;        // NaN and infinite values, which the histograms leave out.
  std::string first_not_finite;  // Where the first came from, such as "sample 3 of data.npz".

  int64_t count() const;  // Of finite values.
  float min() const;
  float max() const;
};

using ShapeMap = std::map<std::string, Shape>;

struct Statistics {
  uint64_t model = 0;  // The ModelFingerprint of the graph.
  int64_t samples = 0;
  // The float32 values of one call, the probe. The sample with the lowest hash makes it.
  ShapeMap shapes;
  uint64_t probe_hash = UINT64_MAX;
  int64_t probe_samples = 1;
  std::map<std::string, TensorStatistics> tensors;

  // Refuses statistics of another model.
  absl::Status Merge(const Statistics& other);
};

// A hash of all that decides a graph's values: structure, attributes and constants.
uint64_t ModelFingerprint(const Graph& graph);

// A hash that is the same in every process. Chain calls through `seed`.
uint64_t HashBytes(std::string_view bytes, uint64_t seed = 0);
uint64_t HashTensor(const Tensor& tensor, uint64_t seed = 0);

// One sentence for each sign of bad data: values that are not finite, and tensors that are empty
// or zero throughout.
std::vector<std::string> DescribeAnomalies(const Statistics& statistics, const Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_QUANT_CALIBRATION_STATISTICS_H_
