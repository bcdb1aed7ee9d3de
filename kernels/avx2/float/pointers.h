// Float32 convolutions read their input through tables of pointers, in which padding is a pointer
// to zeros. No window is copied, and the inner loops know no borders.
#ifndef OCTET_KERNELS_AVX2_FLOAT_POINTERS_H_
#define OCTET_KERNELS_AVX2_FLOAT_POINTERS_H_

#include <algorithm>
#include <cstdint>

#include "graph/base/shape.h"
#include "kernels/avx2/target.h"

namespace octet::internal {

// The pixels of one line of an image, `stride` floats apart. A line in the padding is null.
struct PixelLine {
  const float* pixels;
  int64_t width;
  int64_t stride;
};

OCTET_AVX2_BEGIN

// table[i] points at pixel first + i * step of the line, or at `zeros` if there is none.
inline void PointAtPixels(const PixelLine& line, int64_t first, int64_t step, int64_t count,
                          const float* zeros, const float** table) {
  int64_t begin = line.pixels == nullptr ? count : 0;
  for (; begin < count && first + begin * step < 0;) ++begin;
  int64_t end = count;
  for (; end > begin && first + (end - 1) * step >= line.width;) --end;
  std::fill(table, table + begin, zeros);
  std::fill(table + end, table + count, zeros);
  if (begin == end) return;
  const float* const pixel = line.pixels + (first + begin * step) * line.stride;
  const int64_t distance = end - begin > 1 ? step * line.stride : 0;
#pragma omp simd
  for (int64_t i = 0; i < end - begin; ++i) table[begin + i] = pixel + i * distance;
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_FLOAT_POINTERS_H_
