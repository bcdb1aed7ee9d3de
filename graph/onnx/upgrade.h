// Bringing the operators of any opset to the meaning of the newest.
#ifndef OCTET_GRAPH_ONNX_UPGRADE_H_
#define OCTET_GRAPH_ONNX_UPGRADE_H_

#include <string_view>

#include "graph/onnx/conversion.h"

namespace octet::internal {

inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 29;

// Whether a file may use this type, which has its domain, if any, before it.
bool CanImport(std::string_view type);

absl::Status UpgradeOperators(Graph& graph, int opset, NamePool& names);

// Softmax, LogSoftmax or Hardmax as before opset 13: over all axes from `axis` on, together.
absl::Status UpgradeSoftmax(Conversion& conversion);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_UPGRADE_H_
