#include "quant/calibration/collector.h"

#include <algorithm>
#include <utility>

#include "quant/comparison/fidelity.h"
#include "quant/team/team.h"

namespace octet::internal {
namespace {

void Observe(const Tap& tap, const Batch& call, TensorStatistics& statistics) {
  if (tap.stored.dtype() != DType::kFloat32) return;
  const Tensor values = AroundChannels(tap, call, statistics.axis);
  // A value that a branch captures may have another shape while that branch is not taken.
  const auto channels = static_cast<int64_t>(statistics.channels.size());
  if (channels > 1 && values.shape()[1] != channels) return;
  const int64_t skipped =
      AddToHistograms(values.values<float>(), values.shape()[2], statistics.channels);
  if (skipped > 0 && statistics.not_finite == 0) statistics.first_not_finite = Describe(call);
  statistics.not_finite += skipped;
}

// Histograms of one range have the same bins, so their counts add up exactly.
absl::Status SumOverRanks(Team& team, Statistics& statistics) {
  std::vector<Histogram*> histograms;
  std::vector<float> ranges;
  std::vector<int64_t> counts = {statistics.samples};
  Parcel own;
  for (auto& [name, tensor] : statistics.tensors) {
    own.push_back(TextTensor(tensor.first_not_finite));
    counts.push_back(tensor.not_finite);
    for (Histogram& channel : tensor.channels) {
      histograms.push_back(&channel);
      ranges.insert(ranges.end(), {channel.min, channel.max});
    }
  }
  own.push_back(MakeVector(ranges));
  OCTET_ASSIGN_OR_RETURN(const std::vector<Parcel> all, team.Exchange(std::move(own)));
  for (size_t i = 0; i < histograms.size(); ++i) {
    for (const Parcel& parcel : all)
      histograms[i]->Widen(parcel.back().data<float>()[2 * i],
                           parcel.back().data<float>()[2 * i + 1]);
    counts.insert(counts.end(), histograms[i]->counts.begin(), histograms[i]->counts.end());
  }
  const Tensor sums(DType::kInt64, {std::ssize(counts)}, counts.data());
  OCTET_RETURN_IF_ERROR(team.Sum({&sums, 1}));

  auto sum = counts.begin();
  statistics.samples = *sum++;
  for (size_t place = 0; auto& [name, tensor] : statistics.tensors) {
    tensor.not_finite = *sum++;
    for (const Parcel& parcel : std::views::reverse(all)) {
      if (parcel[place].size() > 0) tensor.first_not_finite = TextOf(parcel[place]);
    }
    ++place;
  }
  for (Histogram* histogram : histograms) {
    for (int64_t& count : histogram->counts) count = *sum++;
  }
  return absl::OkStatus();
}

}  // namespace

Tensor AroundChannels(const Tap& tap, const Batch& call, int axis) {
  const int rank = tap.stored.rank();
  if (rank == 0) return tap.stored.Reshaped({1, 1, 1});
  size_t position = axis < 0 ? rank - 1 : std::min(axis, rank - 1);
  Tensor values = tap.stored;
  if (call.padding > 0) {
    values = WithoutPadding(tap.Copy(), call);
  } else {
    position = std::ranges::find(tap.order, position) - tap.order.begin();
  }
  const Shape& shape = values.shape();
  return values.Reshaped(
      {Product(shape, 0, position), shape[position], Product(shape, position + 1)});
}

absl::StatusOr<Statistics> ProbeShapes(const Graph& graph, const Samples& samples,
                                       const Workspace& workspace) {
  SessionOptions options{.threads = workspace.threads};
  ForEachGraph(graph, [&options](const Graph& each) {
    for (const Port& port : each.inputs) options.taps.insert(port.name);
    for (const Node& node : each.nodes)
      options.taps.insert(node.outputs.begin(), node.outputs.end());
  });
  options.taps.erase("");
  OCTET_ASSIGN_OR_RETURN(const auto session, Session::Create(graph, std::move(options)));
  Statistics statistics{.model = ModelFingerprint(graph)};
  const RunOptions run{.on_tap = [&statistics](const Tap& tap) {
    if (tap.stored.dtype() == DType::kFloat32)
      statistics.shapes.emplace(tap.name,
                                Permute(tap.stored.shape(), InversePermutation(tap.order)));
    return absl::OkStatus();
  }};
  OCTET_RETURN_IF_ERROR(
      samples.Subset(0, 1).ForEachInFileOrder([&](const Batch& call, const Sample& sample) {
        statistics.probe_hash = sample.hash;
        statistics.probe_samples = call.samples + call.padding;
        return WithContext(session->Run(call.inputs, run).status(), Describe(call));
      }));
  return statistics;
}

absl::Status CollectStatistics(const Graph& graph, std::span<const ObservedValue> observations,
                               const Samples& samples, const Workspace& workspace,
                               Statistics& statistics) {
  SessionOptions options{.threads = workspace.threads, .max_cached_plans = 2};
  for (const ObservedValue& observation : observations) {
    options.taps.insert(observation.value);
    TensorStatistics& tensor = statistics.tensors[observation.value];
    tensor.channels.resize(observation.channels);
    tensor.axis = observation.axis;
  }
  OCTET_ASSIGN_OR_RETURN(const auto session, Session::Create(graph, std::move(options)));
  Team& team = Team::Current();
  // What was there before must count once.
  for (auto& [name, tensor] : statistics.tensors) {
    if (!team.leads()) tensor = {std::vector<Histogram>(tensor.channels.size()), tensor.axis};
  }
  if (!team.leads()) statistics.samples = 0;
  int64_t done = 0;
  OCTET_RETURN_IF_ERROR(samples.ForEachOwn([&](const Batch& call, const Sample&) {
    const RunOptions run{.on_tap = [&](const Tap& tap) {
      Observe(tap, call, statistics.tensors[tap.name]);
      return absl::OkStatus();
    }};
    OCTET_RETURN_IF_ERROR(WithContext(session->Run(call.inputs, run).status(), Describe(call)));
    statistics.samples += call.samples;
    done = std::min(done + team.size(), samples.size());
    return workspace.Report("Calibrating", done, samples.size());
  }));
  return team.size() > 1 ? SumOverRanks(team, statistics) : absl::OkStatus();
}

}  // namespace octet::internal
