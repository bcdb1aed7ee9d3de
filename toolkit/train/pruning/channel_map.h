// Which channels of a graph can only be removed together. Those that residuals, gates and depthwise
// layers tie to each other form one unit.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_MAP_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_MAP_H_

#include <set>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

// The unit of each index along an axis.
using Units = std::vector<int>;

struct ChannelMap {
  // What changes in a node when units go.
  struct Edit {
    enum Kind {
      kSlice,   // The constant `input` loses indices along `axis`.
      kExtent,  // Entry `axis` of `input`, a shape, counts the indices that are left.
      kGroups,  // So does the attribute "group".
      kSplit,   // So does the size of the Split's output `axis`.
    };
    Kind kind;
    size_t node;
    size_t input;
    int axis;
    Units units;
  };

  // A convolution or a product of matrices.
  struct Layer {
    std::string node;
    double multiply_adds;
    Units inputs;   // Empty if its work does not depend on them, as in a depthwise layer.
    Units outputs;  // Empty if they cannot change.
    bool writes;    // Whether the outputs start here.
  };

  // For each unit, its group: the units that are part of the same values. -1 if it must stay.
  std::vector<int> groups;
  std::vector<Layer> layers;
  std::vector<Edit> edits;
};

// `inputs` has a placeholder for each input of the graph. A channel must stay if it reaches an
// output, or an operator that mixes channels other than a layer, or a layer that is in `fixed`.
absl::StatusOr<ChannelMap> MapChannels(const Graph& graph, std::span<const Tensor> inputs,
                                       const std::set<std::string>& fixed);

// The graph of the map, with only the `kept` units.
absl::StatusOr<Graph> RemoveChannels(Graph graph, const ChannelMap& map,
                                     const std::vector<bool>& kept);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_MAP_H_
