// Symmetric and triangular matrices. Sums run in a fixed order, so that the results, and the files
// made from them, are the same on every CPU and for any number of threads.
#ifndef OCTET_QUANT_ALGORITHMS_TRIANGLE_H_
#define OCTET_QUANT_ALGORITHMS_TRIANGLE_H_

#include <cstdint>
#include <span>
#include <vector>

namespace octet::internal {

inline constexpr int64_t kPanelLanes = 64;

// sums[j] += the sum over i below `count` of factors[i * factor_stride] * panel[i][j], where the
// panel's rows and `sums` have kPanelLanes entries.
void AddProducts(const float* factors, int64_t factor_stride, const float* panel, int64_t count,
                 float* sums);

// The upper triangle of a square matrix, in panels of kPanelLanes columns. It starts as zero.
class Triangle {
 public:
  explicit Triangle(int64_t size);

  int64_t size() const { return size_; }
  // `row` is at most `column`.
  float& at(int64_t row, int64_t column) { return values_[Offset(row, column)]; }
  float at(int64_t row, int64_t column) const { return values_[Offset(row, column)]; }

  // All entries, in an order of its own.
  std::span<float> storage() { return values_; }

  // Adds x^T x, where x is [panels, capacity, kPanelLanes] and the first `rows` of `capacity`
  // count.
  void AddGram(const float* x, int64_t capacity, int64_t rows);

  // Replaces the symmetric matrix by the R of R^T R. Returns false unless it is positive definite.
  bool Factorize();

  // After Factorize: the inverse of the symmetric matrix, whole and row after row.
  std::vector<float> Inverse() const;

 private:
  static int64_t Offset(int64_t row, int64_t column) {
    const int64_t panel = column / kPanelLanes;
    return (panel * (panel + 1) / 2 * kPanelLanes + row) * kPanelLanes + column % kPanelLanes;
  }

  int64_t size_;
  std::vector<float> values_;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_TRIANGLE_H_
