// Finding the fastest, or smallest, quantized model that meets an accuracy goal.
//
//   auto result = octet::Tune("model.onnx", {.path = "calib.npz"}, "model.int8.onnx",
//                             {.max_drop = 0.005, .eval_data = {.path = "test.npz"}});
#ifndef OCTET_TUNE_H_
#define OCTET_TUNE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "octet/evaluate.h"
#include "octet/model.h"
#include "octet/quantize.h"

namespace octet {

// docs/tuning.md describes them.
enum class Strategy { kRanked, kBasic, kMse, kRandom, kExhaustive };

// What to prefer among the models that meet the goal.
enum class Objective { kSpeed, kSize, kAccuracy };

struct TuneOptions {
  // The score may be this much worse than the float model's: as a share of that score, or with
  // `absolute` in the score's own units.
  double max_drop = 0.01;
  bool absolute = false;

  Data eval_data;  // By default the calibration data. Without labels, the float model gives them.
  // The first of its metrics is the score; if it has none, one that suits the labels and output.
  // Its `timing_seconds`, `threads`, `progress`, `backend` and `distributed` are not read.
  EvaluateOptions evaluation;

  // Gives the score instead, for the float model and then for each candidate.
  std::function<Result<double>(const Model&)> evaluate;
  bool higher_is_better = true;  // For `evaluate`; a metric knows its own direction.

  Strategy strategy = Strategy::kRanked;
  Objective objective = Objective::kSpeed;
  double budget_seconds = 0;  // 0: no limit.
  int max_trials = 100;       // Full evaluations of candidates.
  uint32_t seed = 1978;       // For Strategy::kRandom.
  // Numbers of calibration samples to try in turn, until one meets the goal.
  std::vector<int64_t> sample_counts;

  // The range methods to try for activations. If empty: all, unless `quantize` fixes one.
  std::vector<RangeMethod> methods;

  // A file that records each measurement, so that the same call resumes after a kill or with a
  // larger budget. It is removed once the search has ended by itself.
  std::string state_path;

  // Where the search starts. Its rules are never overruled; its threads, back end, progress and
  // report hold.
  QuantizeOptions quantize;
};

// One full evaluation.
struct Trial {
  std::string description;
  std::vector<std::string> fallbacks;  // The layers that the search gave more precision.
  double score = 0;
  double speedup = 0;  // Over the float model, timed in turn with it.
  int64_t bytes = 0;   // Of the weights.
  double int8_mac_share = 0;
  bool meets_goal = false;
};

struct TuneReport {
  bool goal_met = false;
  std::string metric;  // "custom" for TuneOptions::evaluate.
  // Both are NaN if the time ran out before the float model was scored.
  double float_score = 0;
  double goal = 0;  // The worst score that meets it.
  std::vector<Trial> trials;
  int best = -1;         // The trial that was written; -1 if the time ran out before the first.
  QuantizeReport model;  // Of the written model.
};

// The output always holds the best model so far: the best by the objective among those that meet
// the goal, or else the most accurate. Missing the goal is no error. `before_report` gets the
// result before the HTML report is made.
OCTET_API Result<TuneReport> Tune(const std::string& model_path, const Data& data,
                                  const std::string& output_path, const TuneOptions& options = {},
                                  const std::function<void(const TuneReport&)>& before_report = {});

}  // namespace octet

#endif  // OCTET_TUNE_H_
