// What a change of a layer's weights does to the outputs of the whole model.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_HARM_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_HARM_H_

#include "quant/algorithms/moments.h"
#include "toolkit/train/pruning/layers.h"

namespace octet::internal {

// What pruning works on.
struct PruneSubject {
  const Graph& graph;  // What TakeVariables left.
  Variables& variables;
  const Samples& samples;
  Workspace workspace;
};

// Those that MeasureHarm leaves to fitting, if there are enough for both. A layer with many inputs
// fits its own samples too well to be judged on them.
Samples SamplesToFit(const Samples& all);

// A trial of pruning in one layer.
struct TrialChange {
  Tensor weights;             // As rows.
  std::vector<double> costs;  // Of each row, by the measure that chose what to remove.
};

// For each row of each layer: the outputs' noise over signal for each unit of its cost. Errors that
// neighbouring pixels share, or that a later layer amplifies, thus count as they should. All layers
// are measured at once, by the gradient of random sums of the outputs.
absl::StatusOr<std::vector<std::vector<float>>> MeasureHarm(const PruneSubject& subject,
                                                            std::span<const PrunableLayer> layers,
                                                            std::span<const InputMoments> moments,
                                                            std::span<const TrialChange> trials);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_HARM_H_
