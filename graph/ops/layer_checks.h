// Checks that the shape rules of layers share. `name` is the operand's name in messages.
#ifndef OCTET_GRAPH_OPS_LAYER_CHECKS_H_
#define OCTET_GRAPH_OPS_LAYER_CHECKS_H_

#include <initializer_list>
#include <string_view>

#include "graph/ops/definition.h"

namespace octet::internal {

// The first input is a float tensor of at least `least_rank`, and the listed ones that are present
// have its type.
absl::Status RequireFloats(Inputs inputs, int least_rank, std::initializer_list<int> same = {});

absl::Status RequireRank(const Tensor& tensor, int rank, std::string_view name);

// These two accept an omitted tensor.
absl::Status RequireShape(const Tensor& tensor, const Shape& shape, std::string_view name);
absl::Status RequireBroadcastsTo(const Tensor& tensor, const Shape& shape, std::string_view name);

// The position of a string attribute's value among `choices`, the first being the default.
absl::StatusOr<int> ParseChoice(const Operator& op, std::string_view attribute,
                                std::initializer_list<std::string_view> choices);

// The extents after the batch and channel axes.
Shape SpatialExtents(const Shape& shape);
Shape WithBatchAndChannels(int64_t batch, int64_t channels, const Shape& spatial);

// Gives each output that the node names its placeholder.
absl::Status SetOutputs(Outputs outputs, std::initializer_list<Tensor> placeholders);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_LAYER_CHECKS_H_
