// What the two kinds of blocked product share.
#ifndef OCTET_KERNELS_MICRO_TRANSFORMER_BLOCKED_TILE_H_
#define OCTET_KERNELS_MICRO_TRANSFORMER_BLOCKED_TILE_H_

#include <algorithm>

#include "kernels/micro/micro.h"
#include "kernels/micro/transformer/loops.h"
#include "kernels/simd/halves.h"

OCTET_SIMD_BEGIN

inline constexpr int kBlockVectors = kBlockDepth / kLanes;

// A block and its share of a header.
template <int kBits>
inline constexpr int kPanelBlockBytes = kPanel * (4 * kBits + 4);

// For a panel that is read alone: far enough ahead to cover the memory's latency at its full speed.
template <int kBits>
OCTET_INLINE void PrefetchBlock(const uint8_t* block) {
  PrefetchStream<kPanelBlockBytes<kBits>, 2560>(block);
}

OCTET_INLINE Floats LoadScales(const BlockedLayout& layout, const uint8_t* header, int vector) {
  return layout.half_scales ? LoadHalves(header + vector * 2 * kLanes)
                            : As<Floats>(LoadInts(header + vector * kVectorBytes));
}

OCTET_INLINE Floats LoadZeroPoints(const BlockedLayout& layout, const uint8_t* header, int vector) {
  if (!layout.zero_points) return Splat(layout.bits == 4 ? 8 : 128);
  return ToFloats(WidenToInts(header + (layout.half_scales ? 2 : 4) * kPanel + vector * kLanes));
}

// Calls body(values) for the blocks of each row, in the order [block][row]. Padding is zero.
template <typename Body>
OCTET_INLINE void ForEachInputBlock(const BlockedLayout& layout, const Block<const float>& from,
                                    int64_t rows, const Body& body) {
  for (int64_t group = 0; group < layout.groups; ++group) {
    const int64_t end = std::min((group + 1) * layout.group_size, layout.depth);
    for (int64_t block = 0; block < layout.blocks_per_group; ++block) {
      const int64_t first = group * layout.group_size + block * kBlockDepth;
      for (int64_t row = 0; row < rows; ++row) {
        Floats values[kBlockVectors];
        OCTET_UNROLL
        for (int i = 0; i < kBlockVectors; ++i) {
          const int64_t start = first + i * kLanes;
          values[i] = end - start >= kLanes ? LoadFloats(from[row] + start)
                      : end > start ? LoadFloats(from[row] + start, static_cast<int>(end - start))
                                    : Floats{};
        }
        body(values);
      }
    }
  }
}

// Adds the bias and the residual to rows of sums, [row][kPanel], and stores them.
inline void StoreBlockedRows(BlockedPanel panel, const Floats* sums, int64_t first_row,
                             int64_t rows) {
  const BlockedProduct& product = *panel.product;
  const int64_t first = panel.index * kPanel;
  const int64_t end = std::min(first + kPanel, product.width);
  for (int64_t row = first_row; row < first_row + rows; ++row, sums += 2) {
    ForEachVector(first, end, [&](int64_t column, auto lanes) {
      Floats sum = sums[(column - first) / kLanes];
      if (product.bias != nullptr) sum += LoadFloats(product.bias + column, lanes);
      if (product.residual.data != nullptr)
        sum += LoadFloats(product.residual[row] + column, lanes);
      StoreFloats(product.to[row] + column, sum, lanes);
    });
  }
}

// Calls tile<rows>(first row) for tiles of kRows, and once for what is left.
template <int kRows, typename Tile>
OCTET_INLINE void ForEachRowTile(int64_t row, int64_t rows, const Tile& tile) {
  for (; row + kRows <= rows; row += kRows) tile.template operator()<kRows>(row);
  if constexpr (kRows > 1) {
    if (row < rows) ForEachRowTile<kRows - 1>(row, rows, tile);
  }
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_MICRO_TRANSFORMER_BLOCKED_TILE_H_
