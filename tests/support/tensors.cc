#include "tests/support/tensors.h"

#include <cmath>

namespace octet::internal {

Tensor RandomTensor(std::mt19937& random, const Shape& shape, double low, double high,
                    DType dtype) {
  Tensor tensor(DType::kFloat64, shape);
  const bool whole = !IsFloat(dtype);
  const double step = (high - low + (whole ? 1 : 0)) / 0x1p32;
  for (double& value : tensor.values<double>()) {
    value = low + step * static_cast<double>(random());
    if (whole) value = std::floor(value);
  }
  return Cast(tensor, dtype);
}

testing::AssertionResult AllClose(const Tensor& actual, const Tensor& expected, double absolute,
                                  double relative) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "got " << Describe(actual) << ", expected " << Describe(expected);
  }
  const Tensor got = Cast(actual, DType::kFloat64);
  const Tensor wanted = Cast(expected, DType::kFloat64);
  for (int64_t i = 0, count = got.size(); i < count; ++i) {
    const double a = got.data<double>()[i];
    const double b = wanted.data<double>()[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (!std::isfinite(b) || !(std::abs(a - b) <= absolute + relative * std::abs(b))) {
      return testing::AssertionFailure()
             << "element " << i << " of " << Describe(actual) << " is " << a << ", expected " << b;
    }
  }
  return testing::AssertionSuccess();
}

double SqnrOf(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return -INFINITY;
  const std::vector<float> got = ToFloats(actual);
  const std::vector<float> wanted = ToFloats(expected);
  double signal = 0;
  double noise = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    signal += std::pow(wanted[i], 2);
    noise += std::pow(got[i] - wanted[i], 2);
  }
  return noise == 0 ? INFINITY : 10 * std::log10(signal / noise);
}

}  // namespace octet::internal
