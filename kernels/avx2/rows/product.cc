#include "kernels/avx2/float_tile.h"
#include "kernels/avx2/rows/row_ops.h"

namespace octet::internal {
namespace {

OCTET_AVX2_BEGIN

template <int kRows, int kVectors>
void MultiplyTile(const Block<const float>& a, const Block<const float>& b, int64_t depth,
                  const Block<float>& to) {
  const float* rows[kRows];
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row) rows[row] = a[row];
  FloatTile<kRows, kVectors> tile;
  tile.ForEach([](int, int, __m256& sum) { sum = _mm256_setzero_ps(); });
  tile.MultiplyAdd(rows, b.data, b.row_stride, depth);
  tile.ForEach([to = to](int row, int vector, __m256& sum) {
    StoreLanes(to[row] + vector * kFloatLanes, sum);
  });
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
  for (; extent.rows == 1 && column + 8 * kFloatLanes <= extent.width; column += 8 * kFloatLanes)
    MultiplyTile<1, 8>(a, {b.data + column, b.row_stride}, depth, {to.data + column});
  for (; column < extent.width; column += kPanelWidth) {
    const Block<const float> panel{b.data + column, b.row_stride};
    const Block<float> result{to.data + column, to.row_stride};
    if (extent.width - column > kFloatLanes) {
      MultiplyPanel<kFloatTileRows, 2>(a, panel, depth, result, extent.rows);
    } else {
      MultiplyPanel<8, 1>(a, panel, depth, result, extent.rows);
    }
  }
}

OCTET_AVX2_END

}  // namespace

void AddAvx2Product(RowOps& ops) { ops.multiply = Multiply; }

}  // namespace octet::internal
