#include "kernels/portable/gemm.h"

#include <algorithm>
#include <cstring>

#include "graph/base/shape.h"
#include "graph/base/vectorized.h"
#include "kernels/parallel.h"
#include "kernels/portable/rows.h"

namespace octet::internal {
namespace {

constexpr int64_t kBlockRows = 192;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kTileRows = 5;
constexpr int64_t kVectorBytes = 32;

template <typename T>
const T* Element(MatrixView<T> matrix, int64_t row, int64_t column) {
  return matrix.data +
         (matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column);
}

template <typename T>
MatrixView<T> From(MatrixView<T> matrix, int64_t row, int64_t column) {
  return {Element(matrix, row, column), matrix.stride, matrix.transposed};
}

// Up to kBlockDepth rows of `b`, two vectors wide, by which each tile of `a` is multiplied.
template <typename Real>
class Panel {
 public:
  static constexpr int64_t kLanes = kVectorBytes / sizeof(Real);
  static constexpr int64_t kWidth = 2 * kLanes;

  Panel(MatrixView<Real> b, int64_t depth, int64_t columns) : depth_(depth), columns_(columns) {
    if (columns < kWidth) std::memset(values_, 0, depth * sizeof(values_[0]));
    for (int64_t k = 0; k < depth; ++k) {
      if (columns == kWidth && !b.transposed) {
        std::memcpy(values_[k], Element(b, k, 0), sizeof(values_[k]));
      } else {
        for (int64_t j = 0; j < columns; ++j) values_[k][j] = *Element(b, k, j);
      }
    }
  }

  void AddTile(MatrixView<Real> a, int64_t rows, Real* sums, int64_t stride) const {
    using Vector [[gnu::vector_size(kVectorBytes)]] = Real;
    const Real* lines[kTileRows];
    for (int64_t i = 0; i < kTileRows; ++i) lines[i] = Element(a, std::min(i, rows - 1), 0);
    const int64_t step = a.transposed ? a.stride : 1;
    Vector tile[kTileRows][2] = {};
    for (int64_t k = 0; k < depth_; ++k) {
      Vector left;
      Vector right;
      std::memcpy(&left, values_[k], kVectorBytes);
      std::memcpy(&right, values_[k] + kLanes, kVectorBytes);
#pragma GCC unroll 8
      for (int64_t i = 0; i < kTileRows; ++i) {
        tile[i][0] += lines[i][k * step] * left;
        tile[i][1] += lines[i][k * step] * right;
      }
    }
    Real results[kTileRows][kWidth];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kTileRows; ++i) {
      const Vector pair[] = {tile[i][0], tile[i][1]};
      std::memcpy(results[i], pair, sizeof(pair));
    }
    const int64_t columns = columns_;
    for (int64_t i = 0; i < rows; ++i) {
#pragma omp simd
      for (int64_t j = 0; j < columns; ++j) sums[i * stride + j] += results[i][j];
    }
  }

 private:
  alignas(kVectorBytes) Real values_[kBlockDepth][kWidth];
  int64_t depth_;
  int64_t columns_;
};

template <typename Real>
void AddBlock(GemmSize size, MatrixView<Real> a, MatrixView<Real> b, Real* sums, int64_t stride) {
  static constexpr int64_t kWidth = Panel<Real>::kWidth;
  Vectorized([=] {
    for (int64_t k = 0; k < size.depth; k += kBlockDepth) {
      for (int64_t j = 0; j < size.columns; j += kWidth) {
        const Panel<Real> panel(From(b, k, j), std::min(kBlockDepth, size.depth - k),
                                std::min(kWidth, size.columns - j));
        for (int64_t i = 0; i < size.rows; i += kTileRows)
          panel.AddTile(From(a, i, k), std::min(kTileRows, size.rows - i), sums + i * stride + j,
                        stride);
      }
    }
  });
}

// `Arithmetic` is unsigned for integers, where overflow must wrap.
template <typename Arithmetic, typename T, typename Sum>
void AddPlainProduct(GemmSize size, MatrixView<T> a, MatrixView<T> b, Sum* sums, int64_t stride) {
  const double cost = 0.3 * static_cast<double>(size.columns * size.depth);
  ParallelFor(size.rows, cost, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t i = begin; i < end; ++i) {
      Sum* row = sums + i * stride;
      for (int64_t k = 0; k < size.depth; ++k) {
        const T factor = *Element(a, i, k);
        const T* values = Element(b, k, 0);
        const auto add = [&](int64_t step) {
#pragma omp simd
          for (int64_t j = 0; j < size.columns; ++j) {
            const auto product = static_cast<Arithmetic>(factor) * values[j * step];
            row[j] = static_cast<Sum>(static_cast<Arithmetic>(row[j]) + product);
          }
        };
        b.transposed ? add(b.stride) : add(1);
      }
    }
  });
}

template <typename Real>
void AddRealProduct(GemmSize size, MatrixView<Real> a, MatrixView<Real> b, Real* sums,
                    int64_t stride) {
  // One row would not repay the copying of `b`.
  if (size.rows == 1 && !b.transposed) return AddPlainProduct<Real>(size, a, b, sums, stride);
  if (size.rows == 1 && !a.transposed) {
    for (int64_t j = 0; j < size.columns; ++j) {
      sums[j] += FoldTerms<AddValues>(
          size.depth, Real{0},
          [x = a.data, y = Element(b, 0, j)](int64_t k) { return x[k] * y[k]; });
    }
    return;
  }
  const int64_t across = CeilDiv(size.columns, kBlockColumns);
  const double cost =
      0.03 * static_cast<double>(std::min(size.rows, kBlockRows) *
                                 std::min(size.columns, kBlockColumns) * size.depth);
  ParallelFor(CeilDiv(size.rows, kBlockRows) * across, cost, [&](int64_t begin, int64_t end, int) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block / across * kBlockRows;
      const int64_t column = block % across * kBlockColumns;
      AddBlock({std::min(kBlockRows, size.rows - row),
                std::min(kBlockColumns, size.columns - column), size.depth},
               From(a, row, 0), From(b, 0, column), sums + row * stride + column, stride);
    }
  });
}

}  // namespace

void AddProduct(GemmSize size, MatrixView<float> a, MatrixView<float> b, float* sums,
                int64_t stride) {
  AddRealProduct(size, a, b, sums, stride);
}

void AddProduct(GemmSize size, MatrixView<double> a, MatrixView<double> b, double* sums,
                int64_t stride) {
  AddRealProduct(size, a, b, sums, stride);
}

void AddProduct(GemmSize size, MatrixView<int16_t> a, MatrixView<int16_t> b, int32_t* sums,
                int64_t stride) {
  AddPlainProduct<uint32_t>(size, a, b, sums, stride);
}

void AddProduct(GemmSize size, MatrixView<int64_t> a, MatrixView<int64_t> b, int64_t* sums,
                int64_t stride) {
  AddPlainProduct<uint64_t>(size, a, b, sums, stride);
}

}  // namespace octet::internal
