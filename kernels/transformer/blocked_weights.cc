#include "kernels/transformer/blocked_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace octet::internal {
namespace {

// From eight levels in order to the order 0, 4, 1, 5, 2, 6, 3, 7.
uint32_t InterleaveNibbles(uint32_t word) {
  uint32_t swapped = (word ^ (word >> 8)) & 0x0000ff00;
  word ^= swapped ^ (swapped << 8);
  swapped = (word ^ (word >> 4)) & 0x00f000f0;
  return word ^ swapped ^ (swapped << 4);
}

Tensor NarrowestScales(const Tensor& scales) {
  const Tensor halves = Cast(scales, DType::kFloat16);
  const auto is_finite = [](float scale) { return std::isfinite(scale); };
  return std::ranges::all_of(scales.values<float>(), is_finite) &&
                 Identical(Cast(halves, DType::kFloat32), scales)
             ? halves
             : scales;
}

// Writes one column's share of a group's blocks.
void PackLevels(const uint8_t* from, int64_t bytes, int bits, int64_t panel, uint8_t* to) {
  for (int64_t first = 0; first < bytes; first += 4, to += 4 * panel) {
    uint32_t word = 0;
    if (bytes - first >= 4) {
      std::memcpy(&word, from + first, 4);
    } else {
      std::memcpy(&word, from + first, bytes - first);
    }
    if (bits == 4) word = InterleaveNibbles(word);
    std::memcpy(to, &word, 4);
  }
}

}  // namespace

PackedBlocks PackBlocks(const BlockedMatrix& matrix, int64_t panel) {
  const Tensor scales = NarrowestScales(matrix.scales);
  const int64_t group_size = std::min(matrix.group_size(), matrix.depth);
  const BlockedLayout layout{.bits = matrix.bits,
                             .depth = matrix.depth,
                             .group_size = group_size,
                             .groups = matrix.groups(),
                             .blocks_per_group = CeilDiv(group_size, kBlockDepth),
                             .half_scales = scales.dtype() == DType::kFloat16,
                             .zero_points = matrix.zero_points.defined()};
  const int64_t panel_bytes = panel * layout.column_bytes();
  Tensor panels(DType::kUint8, {CeilDiv(matrix.rows(), panel), panel_bytes});
  const size_t scale_bytes = SizeOf(scales.dtype());
  const int64_t stored_bytes = matrix.levels.shape()[2];
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    const int64_t column = row % panel;
    uint8_t* header = panels.data<uint8_t>() + row / panel * panel_bytes;
    for (int64_t group = row * layout.groups; group < (row + 1) * layout.groups; ++group) {
      std::memcpy(header + column * scale_bytes, scales.data<uint8_t>() + group * scale_bytes,
                  scale_bytes);
      if (layout.zero_points)
        header[panel * scale_bytes + column] = matrix.zero_points.data<uint8_t>()[group];
      PackLevels(matrix.levels.data<uint8_t>() + group * stored_bytes,
                 CeilDiv(group_size * matrix.bits, 8), matrix.bits, panel,
                 header + panel * layout.header_bytes() + 4 * column);
      header += panel_bytes / layout.groups;
    }
  }
  return {layout, std::move(panels)};
}

}  // namespace octet::internal
