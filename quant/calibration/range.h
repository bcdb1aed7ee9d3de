// Choosing the range that a quantizer covers.
#ifndef OCTET_QUANT_CALIBRATION_RANGE_H_
#define OCTET_QUANT_CALIBRATION_RANGE_H_

#include <vector>

#include "octet/quantization.h"
#include "quant/calibration/histogram.h"

namespace octet::internal {

struct Range {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
};

struct RangeOptions {
  RangeMethod method = RangeMethod::kAuto;
  int levels = 256;
  bool symmetric = false;  // The quantizer will cover the larger magnitude on both sides.
  double percentile = 99.99;
  double clipping_weight = 1;  // For kAuto.
};

// The values that a histogram counted.
class Distribution {
 public:
  explicit Distribution(const Histogram& histogram);
  // Of all channels together.
  static Distribution Pooled(std::span<const Histogram> channels);

  double mass() const { return mass_; }
  double mean() const { return mean_; }
  double mean_square() const { return mean_square_; }
  double variance() const;
  double nonzero_share() const { return nonzero_share_; }
  Range extremes() const;

  // The result need not contain zero. Without values, it is [0, 0].
  Range ChooseRange(const RangeOptions& options) const;

  // The mean squared error of rounding to multiples of `step` and clamping to `range`.
  double Error(Range range, double step, double clipping_weight = 1) const;

  // The mean error, with its sign, of rounding to the nearest of `count` levels `step` apart. It is
  // far from zero where many values crowd into one step.
  double MeanError(double first_level, double step, int count) const;

 private:
  double Quantile(double mass_below) const;
  Range ByPercentile(const RangeOptions& options) const;
  Range ByEntropy(const RangeOptions& options) const;
  Range BySquaredError(const RangeOptions& options, double clipping_weight) const;
  Range ByExpectedError(const RangeOptions& options) const;

  std::vector<Span> spans_;  // Ascending.
  double mass_ = 0;
  double mean_ = 0;
  double mean_square_ = 0;
  double nonzero_share_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_CALIBRATION_RANGE_H_
