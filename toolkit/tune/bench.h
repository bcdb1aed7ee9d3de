// Scoring and timing tuning's candidates.
#ifndef OCTET_TOOLKIT_TUNE_BENCH_H_
#define OCTET_TOOLKIT_TUNE_BENCH_H_

#include <map>
#include <memory>
#include <string>

#include "toolkit/evaluate/timing.h"
#include "toolkit/tune/score.h"

namespace octet::internal {

// Each measurement may fail with a cancellation when the time is up.
class Bench {
 public:
  // The arguments must outlive it.
  static absl::StatusOr<std::unique_ptr<Bench>> Create(const LoadedModel& reference,
                                                       const Dataset& data,
                                                       const TuneOptions& options);

  GoalScorer& scorer() { return scorer_; }

  absl::StatusOr<double> Score(const Graph& graph);
  // In a team, the leader alone takes these two, and the journal passes them on.
  absl::StatusOr<double> Speedup(const Graph& graph) const;
  absl::StatusOr<std::map<std::string, double>> MillisecondsByNode(const Graph& graph) const;

 private:
  Bench(const LoadedModel& reference, const QuantizeOptions& options, GoalScorer scorer,
        Calls calls)
      : reference_(reference),
        options_(options),
        scorer_(std::move(scorer)),
        calls_(std::move(calls)) {}

  absl::StatusOr<LoadedModel> Load(const Graph& graph) const;

  const LoadedModel& reference_;
  const QuantizeOptions& options_;
  GoalScorer scorer_;
  Calls calls_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_BENCH_H_
