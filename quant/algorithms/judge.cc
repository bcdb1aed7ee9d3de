#include "quant/algorithms/judge.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/session.h"
#include "quant/data/fidelity.h"

namespace octet::internal {
namespace {

using Excerpts = std::vector<std::vector<float>>;

std::vector<float> Excerpt(const Tensor& output) {
  constexpr int64_t kMostValues = 1 << 14;
  const Tensor floats = Cast(output, DType::kFloat32);
  const int64_t size = floats.size();
  // A stride that divides no extent visits every channel and column.
  int64_t stride = std::max<int64_t>(CeilDiv(size, kMostValues), 1);
  while (size > 0 && std::gcd(stride, size) > 1) ++stride;
  std::vector<float> values;
  for (int64_t i = 0; i < size; i += stride) values.push_back(floats.data<float>()[i]);
  return values;
}

// Indices and flags say little about the error, so they count only if there is nothing else.
absl::Status RunAll(Graph graph, const Samples& samples, int threads,
                    const std::function<void(uint64_t hash, Excerpts)>& take) {
  const bool has_floats =
      std::ranges::any_of(graph.outputs, [](const Port& port) { return IsFloat(port.dtype); });
  OCTET_ASSIGN_OR_RETURN(
      const auto session,
      Session::Create(std::move(graph), {.threads = threads, .max_cached_plans = 2}));
  return samples.ForEachInFileOrder([&](const Batch& call, const Sample& sample) -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                           WithContext(session->Run(call.inputs), Describe(call)));
    Excerpts excerpts;
    for (const Tensor& output : outputs) {
      if (IsFloat(output.dtype()) || !has_floats)
        excerpts.push_back(Excerpt(WithoutPadding(output, call)));
    }
    take(sample.hash, std::move(excerpts));
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<Judge> Judge::Create(const Graph& graph, Samples samples, Workspace workspace) {
  Judge judge(std::move(samples), std::move(workspace));
  OCTET_RETURN_IF_ERROR(RunAll(
      graph, judge.samples_, judge.workspace_.threads,
      [&](uint64_t hash, Excerpts excerpts) { judge.references_[hash] = std::move(excerpts); }));
  return judge;
}

absl::StatusOr<double> Judge::NoiseRatio(Graph graph, int64_t samples) const {
  std::map<uint64_t, std::vector<Fidelity>> results;
  OCTET_RETURN_IF_ERROR(RunAll(std::move(graph), samples_.Subset(0, samples), workspace_.threads,
                               [&](uint64_t hash, Excerpts excerpts) {
                                 const Excerpts& references = references_.at(hash);
                                 std::vector<Fidelity> outputs(references.size());
                                 for (size_t i = 0; i < references.size(); ++i) {
                                   // What is missing or not finite counts as lost, which keeps the
                                   // ratio finite.
                                   excerpts[i].resize(references[i].size());
                                   std::ranges::replace_if(
                                       excerpts[i],
                                       [](float value) { return !std::isfinite(value); }, 0);
                                   outputs[i].Add(references[i], excerpts[i]);
                                 }
                                 results[hash] = std::move(outputs);
                               }));
  std::vector<Fidelity> totals;
  for (const auto& [hash, outputs] : results) {
    totals.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) totals[i].Merge(outputs[i]);
  }
  double ratio = 0;
  for (const Fidelity& total : totals)
    ratio += total.signal() > 0 ? total.noise() / total.signal() / totals.size() : 0;
  return ratio;
}

double ToDecibels(double noise_ratio) {
  constexpr double kLeastRatio = 1e-20;
  return -10 * std::log10(std::max(noise_ratio, kLeastRatio));
}

}  // namespace octet::internal
