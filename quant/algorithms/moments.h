// How the values that a layer multiplies vary together: what error feedback is fitted to.
#ifndef OCTET_QUANT_ALGORITHMS_MOMENTS_H_
#define OCTET_QUANT_ALGORITHMS_MOMENTS_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "quant/algorithms/triangle.h"
#include "quant/calibration/samples.h"
#include "quant/qdq/layers.h"

namespace octet::internal {

// Over a sample of the layer's input patches, laid out like one row of its weights.
struct InputMoments {
  int64_t patches = 0;
  int64_t taps = 1;  // So many neighbouring columns belong to one input channel.
  double nonzero_share = 0;
  std::vector<float> means;  // Padding included.
  // The sums of products about the channels' means, for consecutive blocks of columns. The
  // channels of a depthwise layer are pooled.
  std::vector<Triangle> blocks;
};

// By layer name. Layers that read the same patches share theirs.
using Moments = std::map<std::string, std::shared_ptr<const InputMoments>>;

struct MomentOptions {
  int64_t patches = 4096;    // For each layer, over all samples.
  int64_t block_size = 640;  // Memory and time grow in proportion.
};

// Gives every rank of the team the patches, means and sums of one of them.
absl::Status TakeFromRank(int rank, InputMoments& moments);

// For the ungrouped and depthwise convolutions and the linear layers whose inputs have statistics.
absl::StatusOr<Moments> CollectMoments(const FloatModel& model, const Samples& samples,
                                       const MomentOptions& options, const Workspace& workspace);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_MOMENTS_H_
