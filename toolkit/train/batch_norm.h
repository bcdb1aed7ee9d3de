// Batch normalizations that become part of the layer before them when the model is written.
#ifndef OCTET_TOOLKIT_TRAIN_BATCH_NORM_H_
#define OCTET_TOOLKIT_TRAIN_BATCH_NORM_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "toolkit/train/variables.h"

namespace octet::internal {

// By the name of the layer. Every parameter of both nodes is a variable.
using LayerNorms = std::map<std::string, Node>;

// `graph` is what TakeVariables left.
LayerNorms FindLayerNorms(const Graph& graph, const Variables& variables);

// What folding multiplies each output channel of the layer by.
std::vector<float> FoldingGains(const Node& norm, const Variables& variables, Snapshot snapshot);

// Multiplies each slice of `weights` along `axis` by its gain.
void ApplyGains(std::span<const float> gains, int axis, Tensor& weights);

// WithVariables, with those normalizations folded and nothing else changed: the graph always has
// the same nodes and names, and the layers write the normalizations' outputs.
Graph FoldedWithVariables(const Graph& graph, const LayerNorms& norms, const Variables& variables,
                          Snapshot snapshot);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_BATCH_NORM_H_
