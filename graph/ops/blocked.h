// Two internal operators on weights of 4 or 8 bits that share a scale in groups. Import makes them,
// and export writes them as a blocked DequantizeLinear.
//
//   BlockedLinear(x [..., depth], levels, scales, zero_points) -> [..., rows]: x times the
//       transposed matrix. With round_input = 1, a kernel may first round x to 8 bits in groups.
//   BlockedGather(indices, levels, scales, zero_points) -> [indices..., depth]: rows of the matrix.
//
// Both take the attributes `bits` and `depth`. A tied table is the same constants under both.
#ifndef OCTET_GRAPH_OPS_BLOCKED_H_
#define OCTET_GRAPH_OPS_BLOCKED_H_

#include <cstdint>

#include "graph/ops/definition.h"

namespace octet::internal {

// A matrix [rows, depth] whose element is (level - zero point) * scale. Levels are unsigned, and
// of two in a byte the low half comes first. Those past `depth` in the last group mean nothing.
struct BlockedMatrix {
  int bits = 4;
  int64_t depth = 0;
  Tensor levels;       // uint8 [rows, groups, group_size * bits / 8]
  Tensor scales;       // float32 [rows, groups]
  Tensor zero_points;  // uint8 or float32 [rows, groups]; if undefined, all are midpoint().

  int64_t rows() const { return levels.shape()[0]; }
  int64_t groups() const { return levels.shape()[1]; }
  int64_t group_size() const { return levels.shape()[2] * 8 / bits; }
  int midpoint() const { return 1 << (bits - 1); }

  // Writes `depth` values.
  void DequantizeRow(int64_t row, float* values) const;
};

// Checks inputs 1 to 3 of either operator.
absl::StatusOr<BlockedMatrix> ParseBlockedMatrix(const Operator& op, Inputs inputs);

// Element `index` of an array of 4-bit or 8-bit levels.
inline int LevelAt(const uint8_t* levels, int bits, int64_t index) {
  return bits == 8 ? levels[index] : (levels[index / 2] >> (index % 2 * 4)) & 15;
}

// The element must be 0 before.
inline void SetLevel(uint8_t* levels, int bits, int64_t index, int level) {
  levels[index * bits / 8] |= static_cast<uint8_t>(level << (index * bits % 8));
}

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_BLOCKED_H_
