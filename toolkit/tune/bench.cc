#include "toolkit/tune/bench.h"

#include <utility>
#include <vector>

namespace octet::internal {
namespace {

constexpr double kTimingSeconds = 0.4;

}  // namespace

absl::StatusOr<std::unique_ptr<Bench>> Bench::Create(const LoadedModel& reference,
                                                     const Dataset& data,
                                                     const TuneOptions& options) {
  OCTET_ASSIGN_OR_RETURN(Calls calls, ReadCallsToTime(data));
  OCTET_ASSIGN_OR_RETURN(GoalScorer scorer, GoalScorer::Create(reference, data, options));
  return std::unique_ptr<Bench>(
      new Bench(reference, options.quantize, std::move(scorer), std::move(calls)));
}

absl::StatusOr<LoadedModel> Bench::Load(const Graph& graph) const {
  return LoadModel(reference_.path, graph, options_.threads, options_.backend);
}

absl::StatusOr<double> Bench::Score(const Graph& graph) {
  OCTET_ASSIGN_OR_RETURN(const LoadedModel model, Load(graph));
  return scorer_.Score(model);
}

absl::StatusOr<double> Bench::Speedup(const Graph& graph) const {
  OCTET_ASSIGN_OR_RETURN(const LoadedModel model, Load(graph));
  OCTET_ASSIGN_OR_RETURN(const std::vector<Timing> timings,
                         TimeModels(std::vector{reference_, model}, std::vector(2, calls_),
                                    kTimingSeconds, options_.progress));
  return timings[1].speedup;
}

absl::StatusOr<std::map<std::string, double>> Bench::MillisecondsByNode(const Graph& graph) const {
  OCTET_ASSIGN_OR_RETURN(const LoadedModel model, Load(graph));
  return ProfileByNode(model, calls_[0], kTimingSeconds);
}

}  // namespace octet::internal
