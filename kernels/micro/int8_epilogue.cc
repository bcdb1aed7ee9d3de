#include "kernels/micro/int8_epilogue.h"

OCTET_SIMD_BEGIN
namespace {

// Finishes tiles of kRows rows from `row` on while that many are left, and returns the next row.
template <int kRows, int kVectors, typename Sink>
OCTET_INLINE int64_t FinishTiles(const int32_t* sums, int64_t row, int64_t rows,
                                 const PanelOutput& to) {
  const Sink sink(to);
  for (; row + kRows <= rows; row += kRows) {
    Ints tile[kRows * kVectors];
    OCTET_STAGE(tile, i, LoadInts(sums + (row + i / kVectors) * kPanel + i % kVectors * kLanes));
    sink.Put(tile, row * to.pixel_step);
  }
  return row;
}

template <int kVectors, typename Sink>
void FinishRows(const int32_t* sums, int64_t rows, const PanelOutput& to) {
  const int64_t row = FinishTiles<8 / kVectors, kVectors, Sink>(sums, 0, rows, to);
  FinishTiles<1, kVectors, Sink>(sums, row, rows, to);
}

}  // namespace

void Finish(const int32_t* sums, int64_t rows, const PanelOutput& to) {
  WithSink(to, [&]<int kVectors, typename Sink>() { FinishRows<kVectors, Sink>(sums, rows, to); });
}

void AddInt8Epilogue(Int8Loops& loops) { loops.finish = Finish; }

OCTET_SIMD_END
