// Blocked weights in the order in which their loops read them.
#ifndef OCTET_KERNELS_TRANSFORMER_BLOCKED_WEIGHTS_H_
#define OCTET_KERNELS_TRANSFORMER_BLOCKED_WEIGHTS_H_

#include "graph/ops/blocked.h"
#include "kernels/micro/transformer/loops.h"

namespace octet::internal {

struct PackedBlocks {
  BlockedLayout layout;
  Tensor panels;  // uint8 [panel][its bytes]
};

// The zero points must be absent, or uint8 levels. Scales become float16 if that changes none.
PackedBlocks PackBlocks(const BlockedMatrix& matrix, int64_t panel);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TRANSFORMER_BLOCKED_WEIGHTS_H_
