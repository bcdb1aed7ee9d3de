// Weights in the order in which kernels read them: in panels of a few columns. A graph that is only
// to be run holds them in this form, in place of the stored one. It is never exported.
//
//   FromPanels(float32 [panels, depth, panel]) -> [depth, columns], or with transposed = 1 its
//       transpose. A layer that reads it takes the panels as they are.
//   BlockedLinear and BlockedGather with the attribute `panel` take BlockedPanels::bytes for their
//       three operands. Further attributes give the layout.
#ifndef OCTET_GRAPH_OPS_PANELS_H_
#define OCTET_GRAPH_OPS_PANELS_H_

#include <cstdint>
#include <string>

#include "graph/ops/blocked.h"

namespace octet::internal {

// The operand of FromPanels, for a float32 matrix. The last panel is padded with zeros.
Tensor PackFloats(const Tensor& matrix, bool transposed, int64_t panel);
void UnpackFloats(const Tensor& panels, bool transposed, Tensor& matrix);

// Blocked products take their inputs this many at a time. A group is padded to whole blocks.
inline constexpr int64_t kBlockDepth = 32;

// A panel of blocked weights. For each group it holds the columns' scales, then their zero points,
// then its blocks. A block is a run of [column] 32-bit words. A word holds four 8-bit levels in
// order, or eight 4-bit ones: the first four in the low halves of its bytes.
struct BlockedLayout {
  int bits = 4;
  int64_t depth = 0;
  int64_t group_size = 0;
  int64_t groups = 0;
  int64_t blocks_per_group = 0;
  bool half_scales = false;  // float16, or else float32.
  bool zero_points = false;  // One byte each. Without them, all are the midpoint.

  int64_t blocks() const { return groups * blocks_per_group; }
  // In bytes for each column.
  int64_t header_bytes() const { return (half_scales ? 2 : 4) + (zero_points ? 1 : 0); }
  int64_t column_bytes() const { return groups * header_bytes() + blocks() * 4 * bits; }
};

// A BlockedMatrix, each of whose rows is a column of a panel.
struct BlockedPanels {
  BlockedLayout layout;
  int64_t rows = 0;
  int64_t panel = 0;
  Tensor bytes;  // uint8 [panels, panel * column_bytes()]

  // Writes `layout.depth` values.
  void DequantizeRow(int64_t row, float* values) const;
  // Sets the attributes that ParseBlockedPanels reads.
  void Describe(Operator& op) const;
};

// The zero points must be absent, or uint8 levels. Scales become float16 if that changes none.
BlockedPanels PackBlocks(const BlockedMatrix& matrix, int64_t panel);

// Equal for matrices in the same storage that read it alike.
std::string IdentityOf(const BlockedMatrix& matrix);

inline bool TakesPanels(const Operator& blocked) { return blocked.Has("panel"); }
// For an operator that BlockedPanels::Describe has set up.
BlockedPanels ParseBlockedPanels(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_PANELS_H_
