#include "toolkit/tune/bench.h"

#include <utility>
#include <vector>

#include "quant/team/team.h"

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
  double speedup = 1;
  OCTET_RETURN_IF_ERROR(Team::Current().OnLeader([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(const LoadedModel model, Load(graph));
    OCTET_ASSIGN_OR_RETURN(const std::vector<Timing> timings,
                           TimeModels(std::vector{reference_, model}, std::vector(2, calls_),
                                      kTimingSeconds, options_.progress));
    speedup = timings[1].speedup;
    return absl::OkStatus();
  }));
  return speedup;
}

absl::StatusOr<std::map<std::string, double>> Bench::MillisecondsByNode(const Graph& graph) const {
  std::map<std::string, double> times;
  OCTET_RETURN_IF_ERROR(Team::Current().OnLeader([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(const LoadedModel model, Load(graph));
    OCTET_ASSIGN_OR_RETURN(times, ProfileByNode(model, calls_[0], kTimingSeconds));
    return absl::OkStatus();
  }));
  return times;
}

}  // namespace octet::internal
