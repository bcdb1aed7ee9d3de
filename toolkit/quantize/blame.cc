#include "toolkit/quantize/blame.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "toolkit/quantize/stopwatch.h"

namespace octet::internal {

absl::StatusOr<std::vector<Sensitivity>> MeasureLayerErrors(Calibration& calibration,
                                                            const Dataset& data, double seconds,
                                                            double least_share,
                                                            const Workspace& workspace) {
  const Stopwatch watch;
  const Graph& graph = calibration.model->graph();
  OCTET_ASSIGN_OR_RETURN(const Samples samples, Samples::List(data, graph.inputs, workspace));
  OCTET_ASSIGN_OR_RETURN(const Judge judge, Judge::Create(graph, samples, workspace));
  ModelBuilder builder(*calibration.model, calibration.moments, workspace.threads);
  Trials trials(builder, judge, workspace);
  // The next halving is expected to take as long as the last.
  const auto has_time = [&, before = watch.seconds()]() mutable {
    const double now = watch.seconds();
    return 2 * now - std::exchange(before, now) < seconds;
  };
  OCTET_ASSIGN_OR_RETURN(
      std::vector<Sensitivity> layers,
      MeasureSensitivity(
          calibration.plan,
          {.samples = samples.size(), .least_share = least_share, .may_go_on = has_time}, trials));
  for (const Sensitivity& entry : layers) {
    if (entry.is_measured)
      calibration.layer_sqnr_db[entry.layer->name()] = ToDecibels(entry.noise_ratio);
  }
  return layers;
}

std::string BlameForError(const std::vector<Sensitivity>& layers) {
  constexpr size_t kMostNamed = 4;
  constexpr double kShareToExplain = 0.9;
  double total = 0;
  for (const Sensitivity& entry : layers) total += entry.noise_ratio;
  if (total > 0 && !layers[0].is_measured) {
    const auto run = std::ranges::count(layers, layers[0].noise_ratio, &Sensitivity::noise_ratio);
    if (run * layers[0].noise_ratio >= total / 2)
      return absl::StrCat("most of the error comes from the ", run, " layers from '",
                          layers[0].layer->name(), "' to '", layers[run - 1].layer->name(),
                          "'; `octet tune` finds the worst of them");
  }
  std::vector<std::string> names;
  double named = 0;
  for (const Sensitivity& entry : layers) {
    if (names.size() == kMostNamed || named >= kShareToExplain * total) break;
    named += entry.noise_ratio;
    names.push_back(absl::StrCat(
        "'", entry.layer->name(), "'",
        entry.is_measured ? absl::StrFormat(" (%.1f dB alone)", ToDecibels(entry.noise_ratio))
                          : ""));
  }
  if (names.empty()) return "no layer causes that on the first samples; look at the later ones";
  if (named >= total / 2)
    return absl::StrCat("most of the error comes from ", absl::StrJoin(names, ", "),
                        "; try --keep-float there, or `octet tune`");
  return absl::StrCat("the error is spread over many layers, led by ", absl::StrJoin(names, ", "),
                      "; try --effort best, or `octet tune`");
}

std::string BlameForLengths(const Calibration& calibration) {
  std::vector<std::string> names = LayersThatDecideLengths(calibration.model->graph());
  std::erase_if(
      names, [&](const std::string& name) { return !calibration.plan.layers.at(name).is_int8(); });
  if (names.empty()) return "";
  return absl::StrCat("they hang on ", names.size(), " int8 layer(s), from '", names.front(),
                      "' to '", names.back(), "'; try --keep-float there");
}

}  // namespace octet::internal
