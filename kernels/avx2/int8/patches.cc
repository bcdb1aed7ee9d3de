#include "kernels/avx2/int8/patches.h"

#include <algorithm>

#include "kernels/avx2/int8/vectors.h"

namespace octet::internal {
namespace {

int64_t SourceOf(const WindowAxis& axis, int64_t output, int64_t tap) {
  return output * axis.stride - axis.pad + tap * axis.dilation;
}

bool Contains(const WindowAxis& axis, int64_t source) { return source >= 0 && source < axis.input; }

OCTET_AVX2_BEGIN

// Both of these run over by less than kRowSlack, so each row must be written from left to right.
OCTET_INLINE void CopyRuns(const uint8_t* from, int64_t from_stride, int64_t count, int64_t bytes,
                           uint8_t* to, int64_t to_stride) {
  if (bytes <= 16) {
    _Pragma("GCC unroll 4") for (; count > 0; --count, from += from_stride, to += to_stride) {
      Store16Bytes(to, Load16Bytes(from));
    }
    return;
  }
  if (bytes <= 32) {
    _Pragma("GCC unroll 4") for (; count > 0; --count, from += from_stride, to += to_stride)
        StoreVector(to, LoadVector(from));
    return;
  }
  for (; count > 0; --count, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < bytes; i += 32) StoreVector(to + i, LoadVector(from + i));
  }
}

OCTET_INLINE void FillRuns(uint8_t value, int64_t count, int64_t bytes, uint8_t* to,
                           int64_t to_stride) {
  const __m256i values = _mm256_set1_epi8(value);
  for (; count > 0; --count, to += to_stride) {
    for (int64_t i = 0; i < bytes; i += 32) StoreVector(to + i, values);
  }
}

OCTET_AVX2_END

}  // namespace

Patches::Patches(const std::array<WindowAxis, 3>& axes, int64_t channels, int64_t pixel_stride,
                 uint8_t padding)
    : axes_(axes), channels_(channels), pixel_stride_(pixel_stride), padding_(padding) {
  const WindowAxis& x = axes[2];
  inner_begin_ = CeilDiv(std::max<int64_t>(x.pad, 0), x.stride);
  inner_end_ = CeilDiv(std::max<int64_t>(x.input - SourceOf(x, 0, x.kernel - 1), 0), x.stride);
}

bool Patches::AreInputPixels() const {
  return std::ranges::all_of(axes_, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.pad == 0 && axis.input == axis.output &&
           (axis.stride == 1 || axis.input == 1);
  });
}

OCTET_AVX2_BEGIN

void Patches::GatherKernelRow(const uint8_t* line, int64_t begin, int64_t end, uint8_t* rows,
                              int64_t row_stride) const {
  const WindowAxis x = axes_[2];
  if (line == nullptr)
    return FillRuns(padding_, end - begin, x.kernel * channels_, rows, row_stride);
  const int64_t inner_begin = std::clamp(inner_begin_, begin, end);
  const int64_t inner_end = std::clamp(inner_end_, inner_begin, end);
  const int64_t taps_per_run = x.dilation == 1 && pixel_stride_ == channels_ ? x.kernel : 1;
  for (int64_t tap = 0; tap < x.kernel && inner_begin < inner_end; tap += taps_per_run) {
    CopyRuns(line + SourceOf(x, inner_begin, tap) * pixel_stride_, x.stride * pixel_stride_,
             inner_end - inner_begin, taps_per_run * channels_,
             rows + (inner_begin - begin) * row_stride + tap * channels_, row_stride);
  }
  for (int64_t column = begin; column < end; ++column) {
    if (column == inner_begin) column = inner_end;
    for (int64_t tap = 0; tap < x.kernel && column < end; ++tap) {
      const int64_t source = SourceOf(x, column, tap);
      uint8_t* const to = rows + (column - begin) * row_stride + tap * channels_;
      if (Contains(x, source)) {
        CopyRuns(line + source * pixel_stride_, 0, 1, channels_, to, 0);
      } else {
        FillRuns(padding_, 1, channels_, to, 0);
      }
    }
  }
}

void WidenRows(const uint8_t* rows, int64_t row_stride, int64_t count, int64_t depth, uint8_t* wide,
               int64_t wide_stride) {
  for (; count > 0; --count, rows += row_stride, wide += wide_stride) {
    for (int64_t k = 0; k < depth; k += 16) {
      StoreVector(wide + 2 * k, _mm256_cvtepu8_epi16(Load16Bytes(rows + k)));
    }
  }
}

OCTET_AVX2_END

void Patches::Gather(const uint8_t* input, int64_t first, int64_t count, uint8_t* rows,
                     int64_t row_stride) const {
  const auto& [z, y, x] = axes_;
  int64_t begin = first % x.output;
  for (int64_t line = first / x.output; count > 0; ++line, begin = 0) {
    const int64_t end = std::min(x.output, begin + count);
    const int64_t plane = line / y.output;
    const int64_t image = plane / z.output;
    uint8_t* to = rows;
    for (int64_t tap_z = 0; tap_z < z.kernel; ++tap_z) {
      const int64_t source_z = SourceOf(z, plane - image * z.output, tap_z);
      for (int64_t tap_y = 0; tap_y < y.kernel; ++tap_y, to += x.kernel * channels_) {
        const int64_t source_y = SourceOf(y, line - plane * y.output, tap_y);
        const int64_t source_line = (image * z.input + source_z) * y.input + source_y;
        const bool inside = Contains(z, source_z) && Contains(y, source_y);
        GatherKernelRow(inside ? input + source_line * x.input * pixel_stride_ : nullptr, begin,
                        end, to, row_stride);
      }
    }
    rows += (end - begin) * row_stride;
    count -= end - begin;
  }
}

}  // namespace octet::internal
