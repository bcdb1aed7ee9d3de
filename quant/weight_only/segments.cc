#include "quant/weight_only/segments.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/session.h"
#include "kernels/parallel.h"
#include "kernels/portable/random.h"

namespace octet::internal {
namespace {

// Sums the products of the rows of a layer's input.
class RowProducts {
 public:
  explicit RowProducts(int64_t depth)
      : depth_(depth),
        moments_{.nonzero_share = 1},
        waiting_(DType::kFloat32, {RoundUp(depth, kPanelLanes) * kCapacity}) {
    const int64_t size = RoundUp(CeilDiv(depth, CeilDiv(depth, kMostColumns)), kPanelLanes);
    for (int64_t first = 0; first < depth; first += size)
      moments_.blocks.emplace_back(std::min(size, depth - first));
  }

  void Add(const Tensor& input) {
    if (input.dtype() != DType::kFloat32 || input.rank() == 0 || input.shape().back() != depth_)
      return;
    for (int64_t start = 0; start < input.size(); start += depth_) {
      const std::span<const float> row = input.values<float>().subspan(start, depth_);
      if (!std::ranges::all_of(row, [](float value) { return std::isfinite(value); })) continue;
      for (int64_t first = 0; first < depth_; first += kPanelLanes) {
        std::copy_n(&row[first], std::min(kPanelLanes, depth_ - first),
                    waiting_.data<float>() + first * kCapacity + rows_ * kPanelLanes);
      }
      ++moments_.patches;
      if (++rows_ == kCapacity) Flush();
    }
  }

  const InputMoments& Finish() {
    Flush();
    return moments_;
  }

 private:
  static constexpr int64_t kCapacity = 64;
  static constexpr int64_t kMostColumns = 4096;  // Of one block.

  void Flush() {
    int64_t first = 0;
    for (Triangle& block : moments_.blocks) {
      block.AddGram(waiting_.data<float>() + first * kCapacity, kCapacity, rows_);
      first += block.size();
    }
    rows_ = 0;
  }

  int64_t depth_;
  InputMoments moments_;
  Tensor waiting_;  // [panel, kCapacity, kPanelLanes]
  int64_t rows_ = 0;
};

// The nodes [begin, end) of the outermost graph.
struct Segment {
  size_t begin = 0;
  size_t end = 0;
  std::vector<const Layer*> layers;
};

// For each node at any depth, the place of the outermost node that holds it.
std::unordered_map<std::string, size_t> OutermostPlaces(const Graph& graph) {
  std::unordered_map<std::string, size_t> places;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    places[graph.nodes[i].name] = i;
    for (const auto& [name, attribute] : graph.nodes[i].op.attributes) {
      const auto* subgraph = std::get_if<Subgraph>(&attribute);
      if (subgraph == nullptr) continue;
      ForEachGraph(**subgraph, [&](const Graph& each) {
        for (const Node& node : each.nodes) places[node.name] = i;
      });
    }
  }
  return places;
}

std::vector<Segment> Cut(const Graph& graph, std::span<const Layer* const> layers,
                         int64_t segment_bytes) {
  const auto places = OutermostPlaces(graph);
  std::multimap<size_t, const Layer*> ordered;
  for (const Layer* layer : layers) ordered.emplace(places.at(layer->name()), layer);
  std::vector<Segment> segments(1);
  std::set<std::string> inputs;
  int64_t bytes = 0;
  for (const auto& [place, layer] : ordered) {
    // The values between segments are kept for all samples, so a cut goes where they are narrow.
    const bool narrow = layer->input_channels() <= layer->output_channels();
    const bool new_input = inputs.insert(layer->input()).second;
    if (new_input && place >= segments.back().end && bytes >= segment_bytes * (narrow ? 1 : 4)) {
      segments.back().end = place;
      segments.push_back({.begin = place});
      bytes = 0;
    }
    segments.back().layers.push_back(layer);
    segments.back().end = place + 1;
    bytes += static_cast<int64_t>(layer->weights.bytes());
  }
  // Only the input of the last layer is needed.
  if (!ordered.empty() && !ordered.rbegin()->second->is_nested) --segments.back().end;
  return segments;
}

// One sample, between two segments.
struct Passage {
  std::string description;
  uint64_t hash;
  std::map<std::string, Tensor> values;
};

class SegmentRunner {
 public:
  SegmentRunner(const Graph& graph, const Workspace& workspace)
      : graph_(graph), workspace_(workspace) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      for (const std::string& value : ValuesRead(graph.nodes[i])) last_reads_[value] = i;
    }
  }

  absl::Status Start(const Samples& samples) {
    return samples.ForEachInHashOrder([&](const Batch& call, const Sample& sample) {
      Passage& passage = passages_.emplace_back(Describe(call), sample.hash);
      for (size_t i = 0; i < call.inputs.size(); ++i)
        passage.values[graph_.inputs[i].name] = call.inputs[i];
      return absl::OkStatus();
    });
  }

  absl::Status Run(const Segment& segment, int64_t segments, const MomentsVisitor& visit) {
    std::map<std::string, RowProducts> products;
    std::set<std::string> kept;  // The inputs of the layers outside subgraphs.
    SessionOptions options{.threads = CurrentThreads(), .max_cached_plans = 2};
    for (const Layer* layer : segment.layers) {
      products.try_emplace(layer->input(), layer->input_channels());
      (layer->is_nested ? options.taps : kept).insert(layer->input());
    }
    for (const std::string& value : kept) options.taps.erase(value);
    OCTET_ASSIGN_OR_RETURN(const auto session, Session::Create(GraphOf(segment, kept), options));
    const Graph& part = session->graph();
    const RunOptions run{.on_tap = [&](const Tap& tap) {
      products.at(tap.name).Add(tap.Copy());
      return absl::OkStatus();
    }};
    for (Passage& passage : passages_) {
      std::vector<Tensor> inputs;
      inputs.reserve(part.inputs.size());
      for (const Port& port : part.inputs) inputs.push_back(passage.values.at(port.name));
      RestartRandomDraws(passage.hash);
      OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                             WithContext(session->Run(inputs, run), passage.description));
      for (size_t i = 0; i < outputs.size(); ++i) passage.values[part.outputs[i].name] = outputs[i];
      for (const std::string& value : kept) {
        if (passage.values.contains(value)) products.at(value).Add(passage.values[value]);
      }
      std::erase_if(passage.values,
                    [&](const auto& entry) { return !IsReadFrom(entry.first, segment.end); });
      OCTET_RETURN_IF_ERROR(
          workspace_.Report("Fitting weights", ++done_, segments * std::ssize(passages_)));
    }
    for (auto& [input, sums] : products) {
      if (const InputMoments& moments = sums.Finish(); moments.patches > 0) visit(input, moments);
    }
    return absl::OkStatus();
  }

 private:
  bool IsReadFrom(const std::string& value, size_t place) const {
    const auto found = last_reads_.find(value);
    return found != last_reads_.end() && found->second >= place;
  }

  Graph GraphOf(const Segment& segment, const std::set<std::string>& kept) const {
    Graph part;
    part.nodes.assign(graph_.nodes.begin() + static_cast<int64_t>(segment.begin),
                      graph_.nodes.begin() + static_cast<int64_t>(segment.end));
    for (const auto& [name, value] : passages_.front().values)
      part.inputs.push_back({name, value.dtype()});
    for (const Node& node : part.nodes) {
      for (const std::string& value : node.inputs) {
        if (const Tensor* constant = graph_.Constant(value)) part.constants[value] = *constant;
      }
      // A node with subgraphs must run for the sake of the layers in them.
      const bool branches = node.Is("If") || node.Is("Loop") || node.Is("Scan");
      for (const std::string& value : node.outputs) {
        if (!value.empty() && (branches || kept.contains(value) || IsReadFrom(value, segment.end)))
          part.outputs.push_back({value});
      }
    }
    return part;
  }

  const Graph& graph_;
  const Workspace& workspace_;
  std::unordered_map<std::string, size_t> last_reads_;
  std::vector<Passage> passages_;
  int64_t done_ = 0;
};

}  // namespace

absl::Status VisitMomentsBySegment(const Graph& graph, std::span<const Layer* const> layers,
                                   const Samples& samples, int64_t segment_bytes,
                                   const Workspace& workspace, const MomentsVisitor& visit) {
  if (layers.empty() || samples.size() == 0) return absl::OkStatus();
  const std::vector<Segment> segments = Cut(graph, layers, segment_bytes);
  SegmentRunner runner(graph, workspace);
  OCTET_RETURN_IF_ERROR(runner.Start(samples));
  for (const Segment& segment : segments)
    OCTET_RETURN_IF_ERROR(runner.Run(segment, std::ssize(segments), visit));
  return absl::OkStatus();
}

}  // namespace octet::internal
