// The primitives that move data: row copies, fills, transpositions and table look-ups. Where a
// length is no multiple of a vector, the last vector overlaps the one before it.
#include <algorithm>
#include <cstring>

#include "kernels/micro/avx2/shuffles.h"
#include "kernels/simd/simd.h"

OCTET_SIMD_BEGIN
namespace {

OCTET_INLINE __m128i Load16(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
OCTET_INLINE __m256i Load32(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}
OCTET_INLINE void Store32(void* to, __m256i bytes) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), bytes);
}

// Calls body(start) for pieces of kLength that cover `count`, which is at least kLength.
template <int64_t kLength, typename Body>
OCTET_INLINE void ForEachPiece(int64_t count, const Body& body) {
  for (int64_t start = 0; start < count; start += kLength) body(std::min(start, count - kLength));
}

// Row i of `to` gets the bytes at source(i), in the largest pieces that fit.
template <int64_t kPiece = 32, typename Source>
void CopyRows(const Source& source, Block<uint8_t> to, Extent extent) {
  if constexpr (kPiece > 1) {
    if (extent.width < kPiece) return CopyRows<kPiece / 2>(source, to, extent);
  }
  const auto copy = [](uint8_t* target, const uint8_t* bytes) {
    if constexpr (kPiece == 32) {
      Store32(target, Load32(bytes));
    } else {
      std::memcpy(target, bytes, kPiece);
    }
  };
  const int64_t last = extent.width - kPiece;
#pragma GCC unroll 2
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* const from = source(row);
    if constexpr (kPiece == 32) {
      for (int64_t i = 0; i < last; i += kPiece) copy(to[row] + i, from + i);
    } else if (last > 0) {
      copy(to[row], from);
    }
    copy(to[row] + last, from + last);
  }
}

void Gather(const uint8_t* from, const int64_t* offsets, const Block<uint8_t>& to, Extent extent) {
  CopyRows([=](int64_t row) { return from + offsets[row]; }, to, extent);
}

void MoveRows(Block<const uint8_t> from, Block<uint8_t> to, Extent extent) {
  if (from.row_stride == extent.width && to.row_stride == extent.width)
    extent = {1, extent.rows * extent.width};
  CopyRows([=](int64_t row) { return from[row]; }, to, extent);
}

// Each row of `to` repeats the first element of its row of `from`.
void FillBytes(Block<const uint8_t> from, Block<uint8_t> to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) std::memset(to[row], *from[row], extent.width);
}
void FillFloats(Block<const float> from, Block<float> to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const __m256 value = _mm256_broadcast_ss(from[row]);
    ForEachVector(0, extent.width,
                  [&](int64_t i, auto lanes) { StoreFloats(to[row] + i, value, lanes); });
  }
}

// Needs a width of at least 8.
void TakeEverySecondFloat(Block<const float> from, Block<float> to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    ForEachPiece<kLanes>(extent.width, [&](int64_t i) {
      // The second load starts one early, so that it ends on the last element that is wanted.
      const __m256 mixed =
          _mm256_shuffle_ps(LoadFloats(from[row] + 2 * i), LoadFloats(from[row] + 2 * i + 7), 0xd8);
      StoreFloats(to[row] + i,
                  _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(mixed), 0xd8)));
    });
  }
}

// In the transpositions, to[j][i] = from[i][j], and `extent` is that of `from`.

OCTET_INLINE void Transpose4x4InHalves(__m256* lines) {
  const __m256 low01 = _mm256_unpacklo_ps(lines[0], lines[1]);
  const __m256 high01 = _mm256_unpackhi_ps(lines[0], lines[1]);
  const __m256 low23 = _mm256_unpacklo_ps(lines[2], lines[3]);
  const __m256 high23 = _mm256_unpackhi_ps(lines[2], lines[3]);
  lines[0] = _mm256_shuffle_ps(low01, low23, 0x44);
  lines[1] = _mm256_shuffle_ps(low01, low23, 0xee);
  lines[2] = _mm256_shuffle_ps(high01, high23, 0x44);
  lines[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}

// At least 8 rows, 8 by 4 elements at a time. `load` reads up to 4 columns of a row.
template <typename Load>
[[gnu::flatten]] void TransposeTallFloats(Block<const float> from, Block<float> to, Extent extent,
                                          const Load& load) {
  const int64_t columns = std::min<int64_t>(extent.width, 4);
  const auto transpose = [&](int64_t i, int64_t start) {
    const int64_t j = std::min(start, extent.width - columns);
    __m256 lines[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k)
      lines[k] = _mm256_set_m128(load(from[i + k + 4] + j), load(from[i + k] + j));
    Transpose4x4InHalves(lines);
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      if (k < columns) StoreFloats(to[j + k] + i, lines[k]);
    }
  };
  // The side whose rows lie far apart is the one to walk along its rows.
  if (from.row_stride > to.row_stride) {
    ForEachPiece<kLanes>(extent.rows, [&](int64_t i) {
      for (int64_t j = 0; j < extent.width; j += 4) transpose(i, j);
    });
  } else {
    for (int64_t j = 0; j < extent.width; j += 4)
      ForEachPiece<kLanes>(extent.rows, [&](int64_t i) { transpose(i, j); });
  }
}

// Up to 4 rows, of at least 8 columns.
template <int kRows>
[[gnu::flatten]] void InterleaveFloats(Block<const float> from, Block<float> to, int64_t width) {
  ForEachPiece<kLanes>(width, [&](int64_t j) {
    __m256 lines[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) lines[k] = LoadFloats(from[k < kRows ? k : 0] + j);
    if (kRows == 2 && to.row_stride == 2) {
      const __m256 low = _mm256_unpacklo_ps(lines[0], lines[1]);
      const __m256 high = _mm256_unpackhi_ps(lines[0], lines[1]);
      StoreFloats(to[j], _mm256_permute2f128_ps(low, high, 0x20));
      StoreFloats(to[j + 4], _mm256_permute2f128_ps(low, high, 0x31));
      return;
    }
    Transpose4x4InHalves(lines);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) {
      const __m128 pixel =
          k < 4 ? _mm256_castps256_ps128(lines[k % 4]) : _mm256_extractf128_ps(lines[k % 4], 1);
      // Without gaps, the next pixel overwrites what a whole store writes too much.
      const bool whole = kRows == 3 && k < 7 && to.row_stride == 3;
      StoreFirstBytes(to[j + k], _mm_castps_si128(pixel), whole ? 16 : kRows * 4);
    }
  });
}

// Up to 4 rows, of at least 16 columns.
template <int kRows>
[[gnu::flatten]] void InterleaveBytes(Block<const uint8_t> from, Block<uint8_t> to, int64_t width) {
  const __m128i squeeze = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
  ForEachPiece<16>(width, [&](int64_t j) {
    __m128i lines[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) lines[k] = Load16(from[k < kRows ? k : 0] + j);
    const __m128i low = _mm_unpacklo_epi8(lines[0], lines[1]);
    const __m128i high = _mm_unpackhi_epi8(lines[0], lines[1]);
    if (kRows == 2 && to.row_stride == 2) return Store32(to[j], _mm256_set_m128i(high, low));
    const __m128i low23 = _mm_unpacklo_epi8(lines[2], lines[3]);
    const __m128i high23 = _mm_unpackhi_epi8(lines[2], lines[3]);
    const __m128i quads[4] = {_mm_unpacklo_epi16(low, low23), _mm_unpackhi_epi16(low, low23),
                              _mm_unpacklo_epi16(high, high23), _mm_unpackhi_epi16(high, high23)};
    if (to.row_stride == kRows) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        StoreFirstBytes(to[j + 4 * k], kRows == 3 ? _mm_shuffle_epi8(quads[k], squeeze) : quads[k],
                        k < 3 ? 16 : kRows * 4);
      }
      return;
    }
    uint32_t pixels[16];
    std::memcpy(pixels, quads, sizeof(pixels));
#pragma GCC unroll 16
    for (int k = 0; k < 16; ++k) std::memcpy(to[j + k], &pixels[k], kRows);
  });
}

// At least 16 rows of 3 columns, without gaps: an image's pixels.
[[gnu::flatten]] void SeparateColours(Block<const uint8_t> from, Block<uint8_t> to, int64_t rows) {
  const __m128i by_colour = _mm_setr_epi8(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11, 0, 0, 0, 0);
  ForEachPiece<16>(rows, [&](int64_t i) {
    // The last load starts early, so that it ends on the last pixel.
    const __m128i a = _mm_shuffle_epi8(Load16(from[i]), by_colour);
    const __m128i b = _mm_shuffle_epi8(Load16(from[i + 4]), by_colour);
    const __m128i c = _mm_shuffle_epi8(Load16(from[i + 8]), by_colour);
    const __m128i d = _mm_shuffle_epi8(_mm_srli_si128(Load16(from[i + 12] - 4), 4), by_colour);
    const auto store = [&](int colour, __m128i bytes) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to[colour] + i), bytes);
    };
    store(0, _mm_unpacklo_epi64(_mm_unpacklo_epi32(a, b), _mm_unpacklo_epi32(c, d)));
    store(1, _mm_unpackhi_epi64(_mm_unpacklo_epi32(a, b), _mm_unpacklo_epi32(c, d)));
    store(2, _mm_unpacklo_epi64(_mm_unpackhi_epi32(a, b), _mm_unpackhi_epi32(c, d)));
  });
}

// At least 8 rows and 8 columns.
[[gnu::flatten]] void TransposeLargeBytes(Block<const uint8_t> from, Block<uint8_t> to,
                                          Extent extent) {
  ForEachPiece<8>(extent.width, [&](int64_t j) {
    ForEachPiece<8>(extent.rows, [&](int64_t i) {
      const auto pair = [&](int k) {
        return _mm_unpacklo_epi8(_mm_loadu_si64(from[i + k] + j),
                                 _mm_loadu_si64(from[i + k + 1] + j));
      };
      const auto store = [&](int k, __m128i two_rows) {
        _mm_storeu_si64(to[j + k] + i, two_rows);
        _mm_storeu_si64(to[j + k + 1] + i, _mm_srli_si128(two_rows, 8));
      };
      const __m128i pairs[4] = {pair(0), pair(2), pair(4), pair(6)};
      const __m128i top_left = _mm_unpacklo_epi16(pairs[0], pairs[1]);
      const __m128i top_right = _mm_unpackhi_epi16(pairs[0], pairs[1]);
      const __m128i bottom_left = _mm_unpacklo_epi16(pairs[2], pairs[3]);
      const __m128i bottom_right = _mm_unpackhi_epi16(pairs[2], pairs[3]);
      store(0, _mm_unpacklo_epi32(top_left, bottom_left));
      store(2, _mm_unpackhi_epi32(top_left, bottom_left));
      store(4, _mm_unpacklo_epi32(top_right, bottom_right));
      store(6, _mm_unpackhi_epi32(top_right, bottom_right));
    });
  });
}

// These two return false for a block that is too small for vectors.
bool TransposeFloats(Block<const float> from, Block<float> to, Extent extent) {
  if (extent.rows >= 8 && extent.width >= 4) {
    TransposeTallFloats(from, to, extent, [](const float* row) { return _mm_loadu_ps(row); });
  } else if (extent.rows >= 8) {
    const __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32(extent.width), _mm_setr_epi32(0, 1, 2, 3));
    TransposeTallFloats(from, to, extent,
                        [mask](const float* row) { return _mm_maskload_ps(row, mask); });
  } else if (extent.width < 8 || extent.rows == 1) {
    return false;
  } else if (extent.rows < 4) {
    (extent.rows == 2 ? InterleaveFloats<2> : InterleaveFloats<3>)(from, to, extent.width);
  } else {
    ForEachPiece<4>(extent.rows, [&](int64_t i) {
      InterleaveFloats<4>({from[i], from.row_stride}, {to.data + i, to.row_stride}, extent.width);
    });
  }
  return true;
}

bool TransposeBytes(Block<const uint8_t> from, Block<uint8_t> to, Extent extent) {
  if (extent.rows >= 8 && extent.width >= 8) {
    TransposeLargeBytes(from, to, extent);
  } else if (extent.rows >= 16 && extent.width == 3 && from.row_stride == 3) {
    SeparateColours(from, to, extent.rows);
  } else if (extent.width < 16 || extent.rows == 1) {
    return false;
  } else if (extent.rows < 4) {
    (extent.rows == 2 ? InterleaveBytes<2> : InterleaveBytes<3>)(from, to, extent.width);
  } else {
    ForEachPiece<4>(extent.rows, [&](int64_t i) {
      InterleaveBytes<4>({from[i], from.row_stride}, {to.data + i, to.row_stride}, extent.width);
    });
  }
  return true;
}

// For a `to` with a column stride of 1. Returns false where there is no fast way.
bool MoveIntoRows(int64_t size, const Block<const void>& from, const Block<void>& to,
                  Extent extent) {
  if (from.column_stride == 1) {
    MoveRows({static_cast<const uint8_t*>(from.data), from.row_stride * size},
             {static_cast<uint8_t*>(to.data), to.row_stride * size},
             {extent.rows, extent.width * size});
    return true;
  }
  if (size != 1 && size != 4) return false;
  if (from.column_stride == 0) {
    if (size == 1) FillBytes(from.As<const uint8_t>(), to.As<uint8_t>(), extent);
    if (size == 4) FillFloats(from.As<const float>(), to.As<float>(), extent);
    return true;
  }
  if (from.row_stride == 1) {
    const Block<const void> lines = from.Transposed();
    const Extent turned{extent.width, extent.rows};
    return size == 1 ? TransposeBytes(lines.As<const uint8_t>(), to.As<uint8_t>(), turned)
                     : TransposeFloats(lines.As<const float>(), to.As<float>(), turned);
  }
  if (size != 4 || from.column_stride != 2 || extent.width < kLanes) return false;
  TakeEverySecondFloat(from.As<const float>(), to.As<float>(), extent);
  return true;
}

void Move(size_t size, const Block<const void>& from, const Block<void>& to, Extent extent) {
  const auto bytes = static_cast<int64_t>(size);
  const bool done =
      to.column_stride == 1
          ? MoveIntoRows(bytes, from, to, extent)
          : to.row_stride == 1 && MoveIntoRows(bytes, from.Transposed(), to.Transposed(),
                                               {extent.width, extent.rows});
  if (!done) PortableRowOps().move(size, from, to, extent);
}

// vpshufb looks up 16 entries, and gives 0 for a negative index. So each half of the table is the
// XOR of up to 8 look-ups, in the differences of its 16-entry pieces.
[[gnu::flatten]] void LookUp(const uint8_t* table, const Block<const uint8_t>& from,
                             const Block<uint8_t>& to, Extent extent) {
  if (extent.width < 32) return PortableRowOps().look_up(table, from, to, extent);
  __m256i differences[16];
  for (int k = 0; k < 16; ++k) {
    const __m128i before = k % 8 == 0 ? _mm_setzero_si128() : Load16(table + 16 * (k - 1));
    differences[k] = _mm256_broadcastsi128_si256(Load16(table + 16 * k) ^ before);
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* const levels = from[row];
    uint8_t* const results = to[row];
    ForEachPiece<32>(extent.width, [&](int64_t i) {
      const __m256i level = Load32(levels + i);
      __m256i index = level & _mm256_set1_epi8(0x7f);
      __m256i low = _mm256_setzero_si256();
      __m256i high = _mm256_setzero_si256();
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) {
        low ^= _mm256_shuffle_epi8(differences[k], index);
        high ^= _mm256_shuffle_epi8(differences[k + 8], index);
        index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
      }
      Store32(results + i, _mm256_blendv_epi8(low, high, level));
    });
  }
}

}  // namespace

void AddMoves(RowOps& ops) {
  ops.move = Move;
  ops.gather = Gather;
  ops.look_up = LookUp;
}

OCTET_SIMD_END
