// The tiles of an ElementwiseSpec, with their places on each operand's quantized axis.
#ifndef OCTET_KERNELS_GLUE_ELEMENTWISE_TILING_H_
#define OCTET_KERNELS_GLUE_ELEMENTWISE_TILING_H_

#include "kernels/glue/codec.h"
#include "kernels/glue/tiling.h"
#include "kernels/specs.h"

namespace octet::internal {

// The operands of the Tiling. Tensor i has its index on the quantized axis as kTensors + i.
enum TileOperand { kOutput, kA, kB, kTensors };

Tiling TileElementwise(const ElementwiseSpec& spec, int64_t tile_elements);

inline Channels ChannelsOf(const Tiling& tiling, TileOperand operand,
                           const Tiling::PerOperand& offsets = {}) {
  const int index = kTensors + operand;
  return {offsets[index], tiling.row_stride(index), tiling.column_stride(index)};
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_ELEMENTWISE_TILING_H_
