#include "toolkit/evaluate/clipping.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/session.h"

namespace octet::internal {
namespace {

constexpr int64_t kBatchesChecked = 8;
constexpr double kMarginOfRange = 0.25;  // How far outside a value must lie to count as clipped.
constexpr double kHeavyShare = 0.02;
constexpr double kIdleShareOfRange = 0.02;

struct Watch {
  std::string value;
  bool is_input = false;
  double low = INFINITY;
  double high = -INFINITY;
  double least = INFINITY;
  double most = -INFINITY;
  int64_t count = 0;
  int64_t clipped = 0;

  void Add(const Tensor& tensor) {
    const double margin = (high - low) * kMarginOfRange;
    // Other tools leave out a Relu whose work the quantizer does.
    const bool clips_below = is_input || low < 0;
    for (float x : ToFloats(tensor)) {
      if (!std::isfinite(x)) continue;
      least = std::min<double>(least, x);
      most = std::max<double>(most, x);
      clipped += x > high + margin || (clips_below && x < low - margin);
      ++count;
    }
  }

  // Empty if all is well.
  std::string Warning() const {
    const double share = static_cast<double>(clipped) / std::max<int64_t>(count, 1);
    const bool idle = most > least && most - least < (high - low) * kIdleShareOfRange;
    if (share < kHeavyShare && !idle) return "";
    return absl::StrFormat(
        "%s: '%s' spans %.3g..%.3g on this data, but was calibrated for %.3g..%.3g; "
        "check that the data is scaled like the calibration data",
        share < kHeavyShare
            ? "most levels are unused"
            : absl::StrFormat("heavy clipping of %.0f%% of the values", 100 * share),
        value, least, most, low, high);
  }
};

std::optional<Watch> WatchOf(const Graph& graph, const Node& node) {
  if (!node.Is("QuantizeLinear") || graph.Constant(node.input(0))) return std::nullopt;
  const Tensor* scale = graph.Constant(node.input(1));
  const Tensor* zero_point = graph.Constant(node.input(2));
  if (!scale || !zero_point || !IsByte(zero_point->dtype()) || scale->size() != zero_point->size())
    return std::nullopt;
  Watch watch{node.input(0), std::ranges::count(graph.inputs, node.input(0), &Port::name) > 0};
  const double lowest = zero_point->dtype() == DType::kInt8 ? -128 : 0;
  const std::vector<float> scales = ToFloats(*scale);
  const std::vector<float> zeros = ToFloats(*zero_point);
  for (size_t i = 0; i < scales.size(); ++i) {
    watch.low = std::min(watch.low, (lowest - zeros[i]) * scales[i]);
    watch.high = std::max(watch.high, (lowest + 255 - zeros[i]) * scales[i]);
  }
  // With fewer than 8 bits, a Clip leaves most levels unused on purpose.
  for (const Node& clip : graph.nodes) {
    if (!clip.Is("Clip") || clip.output() != watch.value) continue;
    const Tensor* least = graph.Constant(clip.input(1));
    const Tensor* most = graph.Constant(clip.input(2));
    if (least && least->size() == 1) watch.low = std::max<double>(watch.low, ToFloats(*least)[0]);
    if (most && most->size() == 1) watch.high = std::min<double>(watch.high, ToFloats(*most)[0]);
  }
  return watch;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FindClipping(const Graph& graph, const Dataset& dataset,
                                                      int threads) {
  std::vector<Watch> watches;
  Graph front = graph;  // Up to the first quantizer, with the watched values as its outputs.
  front.outputs.clear();
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const std::optional<Watch> watch = WatchOf(graph, graph.nodes[i]);
    if (!watch || (!watches.empty() && !watch->is_input) ||
        std::ranges::count(watches, watch->value, &Watch::value) > 0)
      continue;
    if (watches.empty()) front.nodes.resize(i);
    watches.push_back(*watch);
    front.outputs.push_back({watch->value, graph.Constant(graph.nodes[i].input(1))->dtype()});
  }
  std::vector<std::string> warnings;
  if (watches.empty()) return warnings;
  OCTET_ASSIGN_OR_RETURN(const auto session,
                         Session::Create(std::move(front), {.threads = threads}));
  for (int64_t index = 0; index < std::min(dataset.batch_count(), kBatchesChecked); ++index) {
    OCTET_ASSIGN_OR_RETURN(const Batch batch, dataset.Read(index));
    OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> values, session->Run(batch.inputs));
    for (size_t i = 0; i < watches.size(); ++i) watches[i].Add(values[i]);
  }
  for (const Watch& watch : watches) warnings.push_back(watch.Warning());
  std::erase(warnings, "");
  return warnings;
}

}  // namespace octet::internal
