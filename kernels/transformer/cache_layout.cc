#include "kernels/transformer/cache_layout.h"

#include <algorithm>

namespace octet::internal {
namespace {

// A rectangle of rows and columns that has fixed strides in the cache.
struct Piece {
  int64_t row;  // From the first that is moved.
  int64_t column;
  Extent extent;
  int64_t offset;
  int64_t row_stride;
  int64_t column_stride;
};

template <typename Body>
void ForEachPiece(const CacheLayout& layout, int64_t head, int64_t first, int64_t count,
                  const Body& body) {
  const int64_t panel = layout.loops->panel;
  const int64_t run = layout.keys ? panel : kChunkKeys;
  for (int64_t row = 0; row < count;) {
    const int64_t position = first + row;
    const int64_t rows = std::min(run - position % run, count - row);
    const int64_t chunk = layout.ChunkOffset(position / kChunkKeys, head);
    const int64_t key = position % kChunkKeys;
    if (layout.keys) {
      const int64_t offset = chunk + key / panel * panel * layout.depth + key % panel;
      body(Piece{row, 0, {rows, layout.depth}, offset, 1, panel});
    } else {
      for (int64_t column = 0; column < layout.depth; column += panel) {
        const Extent extent{rows, std::min(panel, layout.depth - column)};
        body(Piece{row, column, extent, chunk + column * kChunkKeys + key * panel, panel, 1});
      }
    }
    row += rows;
  }
}

}  // namespace

void CacheLayout::WriteHalves(const Block<const float>& rows, int64_t count, float* spare,
                              float* chunk) const {
  if (count * depth < chunk_values()) std::fill_n(spare, chunk_values(), 0.0F);
  CacheLayout{loops, keys, 1, depth}.Write(rows, 0, 0, count, spare);
  loops->to_halves(spare, chunk_values(), chunk);
}

void CacheLayout::Write(const Block<const float>& rows, int64_t head, int64_t first, int64_t count,
                        float* cache) const {
  ForEachPiece(*this, head, first, count, [&](const Piece& piece) {
    const Block<const void> from{rows[piece.row] + piece.column, rows.row_stride};
    const Block<void> to{cache + piece.offset, piece.row_stride, piece.column_stride};
    if (keys) {
      loops->rows->move(sizeof(float), from.Transposed(), to.Transposed(),
                        {piece.extent.width, piece.extent.rows});
    } else {
      loops->rows->move(sizeof(float), from, to, piece.extent);
    }
  });
}

void CacheLayout::Read(const float* cache, int64_t head, int64_t first, int64_t count,
                       const Block<float>& rows) const {
  ForEachPiece(*this, head, first, count, [&](const Piece& piece) {
    loops->rows->move(sizeof(float), {cache + piece.offset, piece.row_stride, piece.column_stride},
                      {rows[piece.row] + piece.column, rows.row_stride}, piece.extent);
  });
}

}  // namespace octet::internal
