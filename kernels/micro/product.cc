#include "kernels/micro/float_tile.h"

OCTET_SIMD_BEGIN
namespace {

template <int kRows, int kVectors>
void MultiplyTile(const Block<const float>& a, const Block<const float>& b, int64_t depth,
                  const Block<float>& to) {
  const float* rows[kRows];
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) rows[row] = a[row];
  FloatTile<kRows, kVectors> tile;
  tile.ForEach([](int, int, Floats& sum) { sum = Floats{}; });
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k) tile.Step(rows, k, b[k]);
  tile.Settle();
  tile.ForEach(
      [to = to](int row, int vector, Floats& sum) { StoreFloats(to[row] + vector * kLanes, sum); });
}

// Covers `rows` with tiles of kRows, and what is left with ever shorter ones.
template <int kRows, int kVectors>
void MultiplyPanel(Block<const float> a, const Block<const float>& b, int64_t depth,
                   Block<float> to, int64_t rows) {
  for (; rows >= kRows; rows -= kRows, a.data = a[kRows], to.data = to[kRows])
    MultiplyTile<kRows, kVectors>(a, b, depth, to);
  if constexpr (kRows > 1) {
    if (rows > 0) MultiplyPanel<kRows - 1, kVectors>(a, b, depth, to, rows);
  }
}

void Multiply(const Block<const float>& a, const Block<const float>& b, int64_t depth,
              const Block<float>& to, Extent extent) {
  int64_t column = 0;
  // One row of two vectors would wait for its own sums.
  constexpr int kRowWidth = 64;
  for (; extent.rows == 1 && column + kRowWidth <= extent.width; column += kRowWidth) {
    MultiplyTile<1, kRowWidth / kLanes>(a, {b.data + column, b.row_stride}, depth,
                                        {to.data + column});
  }
  for (; column < extent.width; column += kPanel) {
    const Block<const float> panel{b.data + column, b.row_stride};
    const Block<float> result{to.data + column, to.row_stride};
    if (extent.width - column > kLanes) {
      MultiplyPanel<kFloatTileRows, 2>(a, panel, depth, result, extent.rows);
    } else {
      MultiplyPanel<8, 1>(a, panel, depth, result, extent.rows);
    }
  }
}

}  // namespace

void AddRowProduct(RowOps& ops) { ops.multiply = Multiply; }

OCTET_SIMD_END
