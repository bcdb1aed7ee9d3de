// The tables of generation's inner loops.
#ifndef OCTET_KERNELS_TRANSFORMER_TARGETS_H_
#define OCTET_KERNELS_TRANSFORMER_TARGETS_H_

#include "graph/base/cpu.h"
#include "kernels/micro/transformer/loops.h"

namespace octet::internal {

// Null for kBaseline, and for what cannot run here.
const TransformerLoops* TransformerLoopsOf(Isa isa);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TRANSFORMER_TARGETS_H_
