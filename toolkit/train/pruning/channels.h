// Pruning whole channels, which leaves a smaller dense model.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_CHANNELS_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_CHANNELS_H_

#include "octet/train.h"
#include "quant/calibration/samples.h"

namespace octet::internal {

struct NarrowedModel {
  Graph graph;
  Tensor kept;               // Bool: which channels it has. It belongs in a checkpoint.
  double removed_share = 0;  // Of the multiply-adds, for the example.
};

// `rule` has the pattern "channels". Layers that `frozen` names keep theirs. If `kept` is defined,
// those channels stay and nothing is fitted, so `data` is not read.
absl::StatusOr<NarrowedModel> PruneChannels(Graph graph, const PruneRule& rule,
                                            std::span<const std::string> frozen,
                                            const Batch& example, const Dataset& data,
                                            const Tensor& kept, const Workspace& workspace);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_CHANNELS_H_
