// Making and finding Cast nodes.
#ifndef OCTET_GRAPH_PASSES_CASTS_H_
#define OCTET_GRAPH_PASSES_CASTS_H_

#include "graph/ir/graph.h"

namespace octet::internal {

inline Operator CastTo(DType dtype) { return {"Cast", {{"to", static_cast<int64_t>(dtype)}}}; }

// False for null.
inline bool IsCastTo(const Node* node, DType dtype) {
  return node != nullptr && node->Is("Cast") && node->op.Int("to") == static_cast<int64_t>(dtype);
}

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_CASTS_H_
