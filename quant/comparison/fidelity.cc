#include "quant/comparison/fidelity.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "quant/samples/array.h"

namespace octet::internal {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

void Fidelity::Add(std::span<const float> reference, std::span<const float> actual) {
  Fidelity sums;
  for (size_t i = 0; i < reference.size(); ++i) {
    const double x = reference[i];
    const double y = actual[i];
    if (!std::isfinite(x)) continue;
    sums.signal_ += x * x;
    sums.noise_ += (x - y) * (x - y);
    sums.actual_energy_ += y * y;
    sums.absolute_error_ += std::abs(x - y);
    ++sums.count_;
  }
  if (std::isnan(sums.noise_)) sums.noise_ = sums.absolute_error_ = kInfinity;
  Merge(sums);
}

void Fidelity::Add(const Tensor& reference, const Tensor& actual) {
  if (reference.size() != actual.size()) {
    noise_ = absolute_error_ = kInfinity;
    ++count_;
    return;
  }
  const Tensor x = Cast(reference, DType::kFloat32);
  const Tensor y = Cast(actual, DType::kFloat32);
  Add(x.values<float>(), y.values<float>());
}

void Fidelity::AddLost(std::span<const float> values, double share) {
  for (const double x : values) {
    if (!std::isfinite(x)) continue;
    signal_ += x * x;
    noise_ += share * x * x;
    actual_energy_ += (1 - share) * x * x;
    absolute_error_ += share * std::abs(x);
    ++count_;
  }
}

void Fidelity::Merge(const Fidelity& other) {
  signal_ += other.signal_;
  noise_ += other.noise_;
  actual_energy_ += other.actual_energy_;
  absolute_error_ += other.absolute_error_;
  count_ += other.count_;
}

double Fidelity::sqnr_db() const {
  return noise_ == 0 ? kInfinity : 10 * std::log10(signal_ / noise_);
}

double Fidelity::cosine() const {
  if (noise_ == 0) return 1;
  if (std::isinf(noise_) || signal_ == 0 || actual_energy_ == 0) return 0;
  const double product = (signal_ + actual_energy_ - noise_) / 2;
  return std::clamp(product / std::sqrt(signal_ * actual_energy_), -1.0, 1.0);
}

Tensor WithoutPadding(const Tensor& tensor, const Batch& batch) {
  const int64_t rows = batch.samples + batch.padding;
  if (batch.padding == 0 || tensor.rank() == 0 || tensor.shape()[0] % rows != 0) return tensor;
  return SliceRows(tensor, 0, tensor.shape()[0] / rows * batch.samples);
}

}  // namespace octet::internal
