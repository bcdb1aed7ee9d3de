#include "graph/ops/matmul.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/base/rounding.h"
#include "kernels/conv_layout.h"
#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

template <typename T, typename Sum = T>
void MultiplyBatches(MatMulShape shape, const Tensor& a, const Tensor& b, Tensor& y) {
  std::ranges::fill(y.values<Sum>(), Sum{0});
  if (Product(shape.b_batch) == 1) {
    shape.rows *= Product(shape.batch);
    shape.a_batch = shape.b_batch = shape.batch = {};
  }
  const Shape a_strides = BroadcastStrides(shape.a_batch, DenseStrides(shape.a_batch), shape.batch);
  const Shape b_strides = BroadcastStrides(shape.b_batch, DenseStrides(shape.b_batch), shape.batch);
  const GemmSize size{shape.rows, shape.columns, shape.depth};
  for (int64_t i = 0; i < Product(shape.batch); ++i) {
    const int64_t left = StridedOffset(i, shape.batch, a_strides) * size.rows * size.depth;
    const int64_t right = StridedOffset(i, shape.batch, b_strides) * size.depth * size.columns;
    AddProduct(size, MatrixView<T>{a.data<T>() + left, size.depth},
               MatrixView<T>{b.data<T>() + right, size.columns},
               y.data<Sum>() + i * size.rows * size.columns, size.columns);
  }
}

template <typename T>
void MultiplyWidened(const MatMulShape& shape, Inputs inputs, Tensor& y) {
  Tensor wide = Tensor::Uninitialized(DTypeOf<T>(), y.shape());
  MultiplyBatches<T>(shape, Cast(inputs[0], wide.dtype()), Cast(inputs[1], wide.dtype()), wide);
  CastInto(wide, y);
}

absl::Status MatMul(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const MatMulShape shape,
                         ParseMatMul(inputs[0].shape(), inputs[1].shape()));
  if (inputs[0].dtype() == DType::kFloat32) {
    MultiplyBatches<float>(shape, inputs[0], inputs[1], outputs[0]);
  } else if (IsFloat(inputs[0].dtype())) {
    MultiplyWidened<double>(shape, inputs, outputs[0]);
  } else {
    MultiplyWidened<int64_t>(shape, inputs, outputs[0]);
  }
  return absl::OkStatus();
}

template <typename T>
void GemmAs(const Operator& op, Inputs inputs, Tensor& output) {
  const Tensor a = Cast(inputs[0], DTypeOf<T>());
  const Tensor b = Cast(inputs[1], DTypeOf<T>());
  const bool transpose_a = op.Int("transA") != 0;
  Tensor y(DTypeOf<T>(), output.shape());
  AddProduct({y.shape()[0], y.shape()[1], a.shape()[transpose_a ? 0 : 1]},
             MatrixView<T>{a.data<T>(), a.shape()[1], transpose_a},
             MatrixView<T>{b.data<T>(), b.shape()[1], op.Int("transB") != 0}, y.data<T>(),
             y.shape()[1]);
  const T alpha = op.Float("alpha", 1);
  const T beta = op.Float("beta", 1);
  for (T& value : y.values<T>()) value *= alpha;
  if (inputs[2].defined() && beta != 0) {
    const Tensor c = BroadcastCopy(Cast(inputs[2], y.dtype()), y.shape());
    const T* addend = c.data<T>();
    for (T& value : y.values<T>()) value += beta * *addend++;
  }
  CastInto(y, output);
}

absl::Status Gemm(const Operator& op, Inputs inputs, Outputs outputs) {
  (inputs[0].dtype() == DType::kFloat32 ? GemmAs<float> : GemmAs<double>)(op, inputs, outputs[0]);
  return absl::OkStatus();
}

Tensor CenteredOperand(const Tensor& bytes, const Tensor& zero_point, bool first) {
  return SubtractZeroPoint(bytes, zero_point, MatMulZeroPointShape(zero_point, first));
}

absl::Status MatMulInteger(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const MatMulShape shape,
                         ParseMatMul(inputs[0].shape(), inputs[1].shape()));
  MultiplyBatches<int16_t, int32_t>(shape, CenteredOperand(inputs[0], inputs[2], true),
                                    CenteredOperand(inputs[1], inputs[3], false), outputs[0]);
  return absl::OkStatus();
}

// Writes the levels of DynamicQuantizeLinear less their zero point, and returns the scale.
float QuantizeCentered(std::span<const float> values, int16_t* centered) {
  float low = 0;
  float high = 0;
  for (float value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  const auto [scale, zero_point] = DynamicQuantization::OfRange(low, high);
  for (float value : values)
    *centered++ =
        static_cast<int16_t>(RoundAndSaturate(value / scale, zero_point, 0, 255) - zero_point);
  return scale;
}

absl::Status DynamicLinear(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const MatMulShape shape, ParseMatMul(x.shape(), inputs[1].shape()));
  const int64_t rows = outputs[0].size() / shape.columns;
  const bool per_row = op.Int("per_row", 1) != 0;
  const int64_t length = per_row ? shape.depth : x.size();
  Tensor levels(DType::kInt16, x.shape());
  std::vector<float> scales(per_row ? rows : 1);
  for (int64_t i = 0; i < std::ssize(scales); ++i) {
    scales[i] = QuantizeCentered(x.values<float>().subspan(i * length, length),
                                 levels.data<int16_t>() + i * length);
  }
  Tensor sums = Tensor::Uninitialized(DType::kInt32, shape.output);
  MultiplyBatches<int16_t, int32_t>(shape, levels, CenteredOperand(inputs[1], inputs[3], false),
                                    sums);
  const Tensor weight_scales = BroadcastCopy(inputs[2], {1, shape.columns});
  const auto* sum = sums.data<int32_t>();
  auto* y = outputs[0].data<float>();
  for (int64_t i = 0; i < rows; ++i) {
    for (float weight_scale : weight_scales.values<float>())
      *y++ = static_cast<float>(*sum++) * (scales[per_row ? i : 0] * weight_scale);
  }
  return absl::OkStatus();
}

// Gaussian elimination with partial pivoting, in place.
double Determinant(double* matrix, int64_t n) {
  double product = 1;
  for (int64_t k = 0; k < n; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(matrix[i * n + k]) > std::abs(matrix[pivot * n + k])) pivot = i;
    }
    double* row = matrix + k * n;
    if (pivot != k) std::swap_ranges(row, row + n, matrix + pivot * n);
    if (row[k] == 0) return 0;
    product *= pivot == k ? row[k] : -row[k];
    for (int64_t i = k + 1; i < n; ++i) {
      const double factor = matrix[i * n + k] / row[k];
      for (int64_t j = k; j < n; ++j) matrix[i * n + j] -= factor * row[j];
    }
  }
  return product;
}

absl::Status Det(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  Tensor matrices = Tensor::Uninitialized(DType::kFloat64, inputs[0].shape());
  CastInto(inputs[0], matrices);
  const int64_t n = matrices.shape().back();
  Tensor y(DType::kFloat64, outputs[0].shape());
  for (int64_t i = 0; i < y.size(); ++i)
    y.data<double>()[i] = Determinant(matrices.data<double>() + i * n * n, n);
  CastInto(y, outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries MatMulKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Det", Det},
      {"DynamicLinear", InFloat32<DynamicLinear>},
      {"Gemm", Gemm},
      {"MatMul", MatMul},
      {"MatMulInteger", MatMulInteger},
  };
  return kTable;
}

}  // namespace octet::internal
