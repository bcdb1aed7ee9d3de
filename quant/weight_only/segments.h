// Measuring the inputs of a large model's layers, a few layers at a time.
#ifndef OCTET_QUANT_WEIGHT_ONLY_SEGMENTS_H_
#define OCTET_QUANT_WEIGHT_ONLY_SEGMENTS_H_

#include <functional>
#include <span>
#include <string>

#include "quant/algorithms/moments.h"

namespace octet::internal {

// Gets a layer's input by name, and the sums of its products about zero.
using MomentsVisitor = std::function<void(const std::string& input, const InputMoments& moments)>;

// Cuts the graph into segments with about `segment_bytes` of the weights of `layers`, which are
// linear and in graph order. All samples pass one segment before the next is made, so only its
// packed weights, its moments and the values between two segments are in memory. An input that no
// sample reaches is not visited.
absl::Status VisitMomentsBySegment(const Graph& graph, std::span<const Layer* const> layers,
                                   const Samples& samples, int64_t segment_bytes,
                                   const Workspace& workspace, const MomentsVisitor& visit);

}  // namespace octet::internal

#endif  // OCTET_QUANT_WEIGHT_ONLY_SEGMENTS_H_
