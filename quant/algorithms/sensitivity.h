// The output error that each int8 layer causes.
#ifndef OCTET_QUANT_ALGORITHMS_SENSITIVITY_H_
#define OCTET_QUANT_ALGORITHMS_SENSITIVITY_H_

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "quant/algorithms/builder.h"
#include "quant/algorithms/judge.h"

namespace octet::internal {

// Tries plans on a judge, within a budget. Time is estimated by the cost model, never measured.
class Trials {
 public:
  // The builder and the judge must outlive the object.
  Trials(ModelBuilder& builder, const Judge& judge, Workspace workspace,
         double budget_nanoseconds = std::numeric_limits<double>::infinity());

  const FloatModel& model() const { return builder_.model(); }
  int64_t sample_count() const { return judge_.sample_count(); }
  double nanoseconds_left() const { return budget_ - spent_; }
  double CostOf(const QuantPlan& plan, int64_t samples) const;

  // Judge::NoiseRatio of the plan's model. It runs also if the budget is spent.
  absl::StatusOr<double> Measure(const QuantPlan& plan, int64_t samples);
  // Whether an output had another length than in float, in the latest measurement.
  bool lengths_differed() const { return lengths_differed_; }

  // Raises the budget, if need be, so that this much is left.
  void Grant(double nanoseconds) { budget_ = std::max(budget_, spent_ + nanoseconds); }

 private:
  ModelBuilder& builder_;
  const Judge& judge_;
  Workspace workspace_;
  double budget_;
  double spent_ = 0;
  bool lengths_differed_ = false;
};

// The plan with all but these layers in float.
QuantPlan WithOnly(const QuantPlan& plan, std::span<const Layer* const> layers);

struct Sensitivity {
  const Layer* layer;
  double noise_ratio;  // With this layer alone in int8.
  bool is_measured;    // Otherwise it is an even share of what several layers cause together.
};

// For the plan's int8 layers, the most harmful first. It halves the most harmful run of layers
// again and again, so it finds the worst ones in few trials. It stops when `nanoseconds` are spent,
// or no run causes `least_share` of the noise; with the defaults, it measures every layer.
struct SensitivityOptions {
  int64_t samples = 8;
  double nanoseconds = std::numeric_limits<double>::infinity();
  double least_share = 0;
  // Asked before each halving but the first, for limits of the caller's own.
  std::function<bool()> may_go_on;
};
absl::StatusOr<std::vector<Sensitivity>> MeasureSensitivity(const QuantPlan& plan,
                                                            const SensitivityOptions& options,
                                                            Trials& trials);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_SENSITIVITY_H_
