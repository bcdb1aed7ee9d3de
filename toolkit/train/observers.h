// Following the range of a value from batch to batch.
#ifndef OCTET_TOOLKIT_TRAIN_OBSERVERS_H_
#define OCTET_TOOLKIT_TRAIN_OBSERVERS_H_

#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"
#include "octet/train.h"

namespace octet::internal {

// Of some elements of one batch.
struct Summary {
  double count = 0;
  double min = INFINITY;
  double max = -INFINITY;
  double sum = 0;  // These three are left out unless they are asked for.
  double magnitudes = 0;
  double squares = 0;

  // The same for gain * x + shift. With a shift, `magnitudes` is only an upper bound.
  Summary Mapped(double gain, double shift) const;
  void Merge(const Summary& other);
};

// One for each index along `axis`; with an axis below 0, one for the whole tensor.
absl::StatusOr<std::vector<Summary>> Summarize(const Tensor& floats, int axis, bool with_sums);

// LSQ's first scale, for levels up to `highest`.
float FirstLsqScale(const Summary& summary, int highest);

class Observer {
 public:
  Observer(ObserverKind kind, int64_t channels);

  // The moving-average kind moves its range. The updateable kind moves only its average.
  void Observe(const std::vector<Summary>& channels);
  // Makes the updateable kind's average its range, if it has seen data.
  void Update();

  bool has_range() const { return !std::isnan(low(0)); }
  float low(int64_t channel) const { return At(kLow, channel); }
  float high(int64_t channel) const { return At(kHigh, channel); }
  float average(int64_t channel) const { return At(kAverage, channel); }  // NaN before any data.

  Tensor& state() { return state_; }

 private:
  enum Field { kLow, kHigh, kAverage, kLeast, kFields };
  float At(Field field, int64_t channel) const {
    return state_.data<float>()[channel * kFields + field];
  }

  ObserverKind kind_;
  Tensor state_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OBSERVERS_H_
