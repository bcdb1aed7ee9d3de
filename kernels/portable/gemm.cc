#include "kernels/portable/gemm.h"

#include <algorithm>
#include <type_traits>

#define EIGEN_DONT_PARALLELIZE
#include "Eigen/Core"
#include "graph/base/shape.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int64_t kBlockRows = 192;
constexpr int64_t kBlockColumns = 256;

// A transposed `a` is copied, which halves the code that Eigen instantiates.
void AddBlock(GemmSize size, MatrixView<float> a, MatrixView<float> b, float* sums,
              int64_t stride) {
  using Operand = Eigen::Map<const RowMajor, 0, Eigen::OuterStride<>>;
  const auto stored = [](MatrixView<float> view, int64_t rows, int64_t columns) {
    return Operand(view.data, rows, columns, Eigen::OuterStride<>(view.stride));
  };
  RowMajor copy;
  if (a.transposed) {
    copy = stored(a, size.depth, size.rows).transpose();
    a = {copy.data(), size.depth};
  }
  const Operand left = stored(a, size.rows, size.depth);
  Eigen::Map<RowMajor, 0, Eigen::OuterStride<>> result(sums, size.rows, size.columns,
                                                       Eigen::OuterStride<>(stride));
  if (b.transposed) {
    result.noalias() += left * stored(b, size.columns, size.depth).transpose();
  } else {
    result.noalias() += left * stored(b, size.depth, size.columns);
  }
}

// `Arithmetic` is unsigned for integers, where overflow must wrap.
template <typename Arithmetic, typename T, typename Sum>
void AddPlainProduct(GemmSize size, MatrixView<T> a, MatrixView<T> b, Sum* sums, int64_t stride) {
  const double cost = 0.3 * static_cast<double>(size.columns * size.depth);
  ParallelFor(size.rows, cost, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t i = begin; i < end; ++i) {
      Sum* row = sums + i * stride;
      for (int64_t k = 0; k < size.depth; ++k) {
        const T factor = a.data[a.transposed ? k * a.stride + i : i * a.stride + k];
        const T* values = b.data + (b.transposed ? k : k * b.stride);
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

}  // namespace

void AddProduct(GemmSize size, MatrixView<float> a, MatrixView<float> b, float* sums,
                int64_t stride) {
  if (size.depth == 0) return;
  const int64_t across = CeilDiv(size.columns, kBlockColumns);
  const double cost = 0.1 * static_cast<double>(std::min(size.rows, kBlockRows) *
                                                std::min(size.columns, kBlockColumns) * size.depth);
  ParallelFor(CeilDiv(size.rows, kBlockRows) * across, cost, [&](int64_t begin, int64_t end, int) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block / across * kBlockRows;
      const int64_t column = block % across * kBlockColumns;
      AddBlock({std::min(kBlockRows, size.rows - row),
                std::min(kBlockColumns, size.columns - column), size.depth},
               {a.data + row * (a.transposed ? 1 : a.stride), a.stride, a.transposed},
               {b.data + column * (b.transposed ? b.stride : 1), b.stride, b.transposed},
               sums + row * stride + column, stride);
    }
  });
}

void AddProduct(GemmSize size, MatrixView<double> a, MatrixView<double> b, double* sums,
                int64_t stride) {
  AddPlainProduct<double>(size, a, b, sums, stride);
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
