// Turns the windows of a convolution into the rows of a matrix product.
#include <algorithm>
#include <cstring>

#include "kernels/micro/micro.h"

OCTET_SIMD_BEGIN
namespace {

// Runs are seldom aligned, and 64 bytes would then always straddle two cache lines.
using Piece = uint8_t __attribute__((vector_size(32), aligned(1), may_alias));

OCTET_INLINE void CopyPiece(const uint8_t* from, uint8_t* to) {
  *reinterpret_cast<Piece*>(to) = *reinterpret_cast<const Piece*>(from);
}

// Both of these run over by less than kRowSlack, so each row must be written from left to right.
OCTET_INLINE void CopyRuns(const uint8_t* from, int64_t from_stride, int64_t count, int64_t bytes,
                           uint8_t* to, int64_t to_stride) {
  if (bytes <= 16) {
#pragma GCC unroll 4
    for (; count > 0; --count, from += from_stride, to += to_stride) std::memcpy(to, from, 16);
  } else if (bytes <= sizeof(Piece)) {
#pragma GCC unroll 4
    for (; count > 0; --count, from += from_stride, to += to_stride) CopyPiece(from, to);
  } else {
    for (; count > 0; --count, from += from_stride, to += to_stride) {
      for (int64_t i = 0; i < bytes; i += sizeof(Piece)) CopyPiece(from + i, to + i);
    }
  }
}

OCTET_INLINE void FillRuns(uint8_t value, int64_t count, int64_t bytes, uint8_t* to,
                           int64_t to_stride) {
  const Piece values = value - Piece{};
  for (; count > 0; --count, to += to_stride) {
    for (int64_t i = 0; i < bytes; i += sizeof(Piece)) *reinterpret_cast<Piece*>(to + i) = values;
  }
}

void GatherKernelRow(const PatchColumns& columns, const uint8_t* line, int64_t begin, int64_t end,
                     uint8_t* rows, int64_t row_stride) {
  const PatchColumns c = columns;
  const WindowAxis& x = c.x;
  if (line == nullptr)
    return FillRuns(c.padding, end - begin, x.kernel * c.channels, rows, row_stride);
  const int64_t inner_begin = std::clamp(c.inner_begin, begin, end);
  const int64_t inner_end = std::clamp(c.inner_end, inner_begin, end);
  const int64_t taps_per_run = x.dilation == 1 && c.pixel_stride == c.channels ? x.kernel : 1;
  for (int64_t tap = 0; tap < x.kernel && inner_begin < inner_end; tap += taps_per_run) {
    CopyRuns(line + x.SourceOf(inner_begin, tap) * c.pixel_stride, x.stride * c.pixel_stride,
             inner_end - inner_begin, taps_per_run * c.channels,
             rows + (inner_begin - begin) * row_stride + tap * c.channels, row_stride);
  }
  for (int64_t column = begin; column < end; ++column) {
    if (column == inner_begin) column = inner_end;
    for (int64_t tap = 0; tap < x.kernel && column < end; ++tap) {
      const int64_t source = x.SourceOf(column, tap);
      uint8_t* const to = rows + (column - begin) * row_stride + tap * c.channels;
      if (x.Contains(source)) {
        CopyRuns(line + source * c.pixel_stride, 0, 1, c.channels, to, 0);
      } else {
        FillRuns(c.padding, 1, c.channels, to, 0);
      }
    }
  }
}

void WidenRows(const uint8_t* rows, int64_t row_stride, int64_t count, int64_t depth, uint8_t* wide,
               int64_t wide_stride) {
  for (; count > 0; --count, rows += row_stride, wide += wide_stride) {
    for (int64_t k = 0; k < depth; k += kPanel)
      StoreInts(wide + 2 * k, As<Ints>(WidenToWords(rows + k)));
  }
}

}  // namespace

void AddPatches(Int8Loops& loops) {
  loops.gather_kernel_row = GatherKernelRow;
  loops.widen_rows = WidenRows;
}

OCTET_SIMD_END
