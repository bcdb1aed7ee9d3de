// Approach::kWeightOnly: linear layers and tables get weights of 4 or 8 bits in groups.
#ifndef OCTET_QUANT_WEIGHT_ONLY_WEIGHT_ONLY_H_
#define OCTET_QUANT_WEIGHT_ONLY_WEIGHT_ONLY_H_

#include "quant/algorithms/builder.h"

namespace octet::internal {

// `graph` has been simplified, and `data` may be null. Equal matrices, such as a table and the last
// layer that is tied to it, become one. About `segment_bytes` of weights are at work at a time.
absl::StatusOr<QuantizedModel> QuantizeWeightsOnly(Graph graph, const Dataset* data,
                                                   const QuantSettings& settings,
                                                   const Workspace& workspace,
                                                   int64_t segment_bytes = 12 << 20);

}  // namespace octet::internal

#endif  // OCTET_QUANT_WEIGHT_ONLY_WEIGHT_ONLY_H_
