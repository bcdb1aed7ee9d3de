#include "graph/ops/panels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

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

BlockedLayout LayoutOf(int bits, int64_t depth, int64_t group_size, bool half_scales,
                       bool zero_points) {
  return {.bits = bits,
          .depth = depth,
          .group_size = group_size,
          .groups = CeilDiv(depth, group_size),
          .blocks_per_group = CeilDiv(group_size, kBlockDepth),
          .half_scales = half_scales,
          .zero_points = zero_points};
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

// Calls visit(index in the panels, index in the matrix) for each element of the matrix.
template <typename Visit>
void ForEachFloat(const Shape& matrix, bool transposed, int64_t panel, const Visit& visit) {
  const int64_t depth = matrix[transposed ? 1 : 0];
  const int64_t columns = matrix[transposed ? 0 : 1];
  const int64_t column_step = transposed ? depth : 1;
  const int64_t depth_step = transposed ? 1 : columns;
  for (int64_t first = 0; first < columns; first += panel) {
    const int64_t width = std::min(panel, columns - first);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < width; ++i)
        visit(first * depth + k * panel + i, (first + i) * column_step + k * depth_step);
    }
  }
}

}  // namespace

Tensor PackFloats(const Tensor& matrix, bool transposed, int64_t panel) {
  const int64_t depth = matrix.shape()[transposed ? 1 : 0];
  Tensor panels =
      Tensor::Uninitialized(DType::kFloat32, {CeilDiv(matrix.size() / depth, panel), depth, panel});
  std::ranges::fill(panels.values<float>().last(depth * panel), 0.0F);
  const auto* const from = matrix.data<float>();
  auto* const to = panels.data<float>();
  ForEachFloat(matrix.shape(), transposed, panel,
               [=](int64_t packed, int64_t plain) { to[packed] = from[plain]; });
  return panels;
}

void UnpackFloats(const Tensor& panels, bool transposed, Tensor& matrix) {
  ForEachFloat(matrix.shape(), transposed, panels.shape()[2], [&](int64_t packed, int64_t plain) {
    matrix.data<float>()[plain] = panels.data<float>()[packed];
  });
}

void BlockedPanels::DequantizeRow(int64_t row, float* values) const {
  const int64_t column = row % panel;
  const int64_t group_bytes = bytes.shape()[1] / layout.groups;
  const uint8_t* header = bytes.data<uint8_t>() + row / panel * bytes.shape()[1];
  Tensor stored = Tensor::Uninitialized(layout.half_scales ? DType::kFloat16 : DType::kFloat32,
                                        {layout.groups});
  const size_t scale_bytes = SizeOf(stored.dtype());
  for (int64_t group = 0; group < layout.groups; ++group) {
    std::memcpy(stored.data<uint8_t>() + group * scale_bytes,
                header + group * group_bytes + column * scale_bytes, scale_bytes);
  }
  const Tensor scales = Cast(stored, DType::kFloat32);
  for (int64_t group = 0; group < layout.groups; ++group, header += group_bytes) {
    const int zero_point =
        layout.zero_points ? header[panel * scale_bytes + column] : 1 << (layout.bits - 1);
    const uint8_t* const words = header + panel * layout.header_bytes() + 4 * column;
    const int64_t count = std::min(layout.group_size, layout.depth - group * layout.group_size);
    for (int64_t i = 0; i < count; ++i) {
      const int level = layout.bits == 8 ? words[i / 4 * 4 * panel + i % 4]
                                         : (words[i / 8 * 4 * panel + i % 4] >> (i & 4)) & 15;
      *values++ = static_cast<float>(level - zero_point) * scales.data<float>()[group];
    }
  }
}

void BlockedPanels::Describe(Operator& op) const {
  op.Set("panel", panel).Set("rows", rows).Set("group_size", layout.group_size);
  op.Set("half_scales", layout.half_scales ? 1 : 0).Set("zero_points", layout.zero_points ? 1 : 0);
}

std::string IdentityOf(const BlockedMatrix& matrix) {
  return absl::StrCat(matrix.bits, " ", matrix.depth, ToString(matrix.levels.shape()),
                      absl::Hex(matrix.levels.data()), " ", absl::Hex(matrix.scales.data()), " ",
                      absl::Hex(matrix.zero_points.data()));
}

BlockedPanels ParseBlockedPanels(const Operator& op, Inputs inputs) {
  const BlockedLayout layout =
      LayoutOf(static_cast<int>(op.Int("bits")), op.Int("depth"), op.Int("group_size"),
               op.Int("half_scales") != 0, op.Int("zero_points") != 0);
  return {layout, op.Int("rows"), op.Int("panel"), inputs[1]};
}

BlockedPanels PackBlocks(const BlockedMatrix& matrix, int64_t panel) {
  const Tensor scales = NarrowestScales(matrix.scales);
  const int64_t group_size = std::min(matrix.group_size(), matrix.depth);
  const BlockedLayout layout =
      LayoutOf(matrix.bits, matrix.depth, group_size, scales.dtype() == DType::kFloat16,
               matrix.zero_points.defined());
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
  return {layout, matrix.rows(), panel, std::move(panels)};
}

}  // namespace octet::internal
