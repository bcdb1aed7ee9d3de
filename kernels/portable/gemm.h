// Matrix products on raw memory.
#ifndef OCTET_KERNELS_PORTABLE_GEMM_H_
#define OCTET_KERNELS_PORTABLE_GEMM_H_

#include <cstdint>

namespace octet::internal {

template <typename T>
struct MatrixView {
  const T* data;
  int64_t stride;           // Between the rows as they are stored.
  bool transposed = false;  // Whether the operand is the transpose of what is stored.
};

struct GemmSize {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

// Adds a [rows, depth] x b [depth, columns] to `sums`, whose rows are `stride` apart. The result
// does not depend on the thread count. Integer sums wrap.
void AddProduct(GemmSize size, MatrixView<float> a, MatrixView<float> b, float* sums,
                int64_t stride);
void AddProduct(GemmSize size, MatrixView<double> a, MatrixView<double> b, double* sums,
                int64_t stride);
void AddProduct(GemmSize size, MatrixView<int16_t> a, MatrixView<int16_t> b, int32_t* sums,
                int64_t stride);
void AddProduct(GemmSize size, MatrixView<int64_t> a, MatrixView<int64_t> b, int64_t* sums,
                int64_t stride);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_GEMM_H_
