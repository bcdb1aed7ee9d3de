// Trying plans against a goal. The strategies decide which.
#ifndef OCTET_TOOLKIT_TUNE_TUNER_H_
#define OCTET_TOOLKIT_TUNE_TUNER_H_

#include <map>
#include <string>
#include <vector>

#include "octet/tune.h"
#include "quant/algorithms/calibration.h"
#include "quant/algorithms/sensitivity.h"
#include "toolkit/tune/bench.h"
#include "toolkit/tune/journal.h"

namespace octet::internal {

// What a search needs from its caller.
class Keeper {
 public:
  virtual ~Keeper() = default;

  // Writes the plan's model as the best so far.
  virtual absl::Status Keep(const QuantPlan& plan) = 0;
  virtual absl::Status CheckTime() = 0;
};

struct RankedLayer {
  const Layer* layer;
  double noise_ratio;  // Of the outputs, with this layer alone in int8.
  double gain;         // What int8 saves in it, by the objective: milliseconds or bytes.
};

class Tuner {
 public:
  // `report` has the float score and the goal, and receives the trials. All must outlive the tuner.
  Tuner(Calibration& calibration, const Judge& judge, const TuneOptions& options, Bench& bench,
        Keeper& keeper, Journal& journal, TuneReport& report);

  const TuneOptions& options() const { return options_; }
  const FloatModel& model() const { return builder_.model(); }
  const QuantPlan& start() const { return start_; }
  bool goal_met() const { return report_.goal_met; }
  // Whether a strategy that settles for the first success may stop.
  bool is_satisfied() const { return goal_met() && options_.objective != Objective::kAccuracy; }

  // A full evaluation, unless the plan was tried before. Fails with OutOfRange when no trials are
  // left. A plan without int8 layers is no candidate: it is not tried, and does not meet the goal.
  absl::StatusOr<Trial> Try(const QuantPlan& plan, const std::string& description);

  // Positive if `a` is the more accurate.
  double Advantage(const Trial& a, const Trial& b) const;

  // Cheap estimates from a few samples: the outputs' noise over signal,
  absl::StatusOr<double> Noise(const QuantPlan& plan);
  // the int8 layers that may fall back, by falling noise per gain,
  absl::StatusOr<std::vector<RankedLayer>> RankLayers(const QuantPlan& plan);
  // and the same layers by the falling quantization error of their inputs and weights.
  absl::StatusOr<std::vector<const Layer*>> RankByTensorError(const QuantPlan& plan);

  // In graph order.
  std::vector<const Layer*> LayersThatMayFallBack(const QuantPlan& plan) const;

 private:
  uint64_t KeyOf(std::string_view measurement, const QuantPlan& plan) const;
  bool IsBetter(const Trial& trial, const Trial& best) const;
  absl::StatusOr<Journal::Values> MeasureLayers(const QuantPlan& plan,
                                                const std::vector<const Layer*>& layers);

  Calibration& calibration_;
  const QuantPlan start_;
  const TuneOptions& options_;
  const bool higher_is_better_;
  Bench& bench_;
  Keeper& keeper_;
  Journal& journal_;
  TuneReport& report_;
  ModelBuilder builder_;
  Trials estimates_;
  uint64_t calibration_hash_;
  std::map<uint64_t, Trial> tried_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_TUNER_H_
