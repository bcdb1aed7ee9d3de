// Linear layers whose weights have 4 or 8 bits and share a scale in groups.
#ifndef OCTET_KERNELS_TRANSFORMER_BLOCKED_LINEAR_H_
#define OCTET_KERNELS_TRANSFORMER_BLOCKED_LINEAR_H_

#include <memory>
#include <vector>

#include "graph/ops/panels.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Layers that read the same dense float32 [rows, depth] input, which is then prepared once. Each
// writes input * weights^T + bias + residual, dense too. Their weights agree in bits, depth and
// group size. Kernel inputs: the input, then each layer's bias and residual, null where absent.
struct BlockedLinearSpec {
  int64_t rows = 0;
  // Lets the kernel round each run of 32 inputs within a group to 255 levels about zero.
  bool round_input = false;
  std::vector<std::shared_ptr<const BlockedPanels>> layers;  // As wide as BlockedPanelWidth says.
};

// 0 if there is no kernel: on this CPU, for zero points that are no levels, or for groups so small
// that padding would swell them.
int64_t BlockedPanelWidth(const BlockedMatrix& weights, Isa isa);

std::unique_ptr<Kernel> MakeBlockedLinear(const BlockedLinearSpec& spec,
                                          const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TRANSFORMER_BLOCKED_LINEAR_H_
