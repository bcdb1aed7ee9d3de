// Keeps a model's large weights once, and not beside the form that its kernels read.
#ifndef OCTET_ENGINE_PACKING_H_
#define OCTET_ENGINE_PACKING_H_

#include "engine/session.h"

namespace octet::internal {

// Replaces the blocked and the large float32 weights of linear layers by their panels, one at a
// time; see graph/ops/panels.h. It follows Simplify. The graph gives the same bits as before in a
// session with these options, and runs slowly in others. It cannot be quantized or exported.
void PackWeights(Graph& graph, const SessionOptions& options = {});

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PACKING_H_
