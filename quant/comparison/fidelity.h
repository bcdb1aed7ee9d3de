// How close one stream of values is to another.
#ifndef OCTET_QUANT_COMPARISON_FIDELITY_H_
#define OCTET_QUANT_COMPARISON_FIDELITY_H_

#include <span>

#include "graph/base/tensor.h"
#include "quant/samples/dataset.h"

namespace octet::internal {

// Sums over everything added so far. Where the reference is NaN or infinite, the pair is left out;
// a value that is not finite where the reference is makes the error infinite.
class Fidelity {
 public:
  // The two must be equally long.
  void Add(std::span<const float> reference, std::span<const float> actual);
  // Of any types. Tensors of different sizes make the error infinite.
  void Add(const Tensor& reference, const Tensor& actual);
  // Values without a counterpart. That share of their energy counts as error.
  void AddLost(std::span<const float> values, double share);
  void Merge(const Fidelity& other);

  // Signal to noise in dB: +infinity if the streams are equal, and never NaN.
  double sqnr_db() const;
  // 1 if both streams are zero; 0 if only one is, or the error is infinite.
  double cosine() const;
  double mean_squared_error() const { return count_ > 0 ? noise_ / count_ : 0; }
  double mean_absolute_error() const { return count_ > 0 ? absolute_error_ / count_ : 0; }
  double signal() const { return signal_; }  // The reference's sum of squares.
  double noise() const { return noise_; }    // The difference's.
  int64_t count() const { return count_; }

 private:
  double signal_ = 0;
  double noise_ = 0;
  double actual_energy_ = 0;
  double absolute_error_ = 0;
  int64_t count_ = 0;
};

// A result of running `batch`, less the rows that came from its padding. A tensor whose first
// extent is no multiple of the batch size stays whole.
Tensor WithoutPadding(const Tensor& tensor, const Batch& batch);

}  // namespace octet::internal

#endif  // OCTET_QUANT_COMPARISON_FIDELITY_H_
