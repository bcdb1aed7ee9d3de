#include "quant/algorithms/judge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/session.h"

namespace octet::internal {
namespace {

constexpr int64_t kMostKeptValues = 1 << 14;

using Taker = std::function<void(uint64_t hash, std::span<const Tensor> outputs, const Batch&)>;

absl::Status RunAll(Graph graph, const Samples& samples, int threads, const Taker& take) {
  OCTET_ASSIGN_OR_RETURN(
      const auto session,
      Session::Create(std::move(graph), {.threads = threads, .max_cached_plans = 2}));
  return samples.Share(
      [&](const Batch& call, const Sample&) {
        return WithContext(session->Run(call.inputs), Describe(call));
      },
      [&](const Batch& call, const Sample& sample, const Parcel& outputs) {
        take(sample.hash, outputs, call);
      });
}

}  // namespace

absl::StatusOr<Judge> Judge::Create(const Graph& graph, Samples samples, Workspace workspace) {
  Judge judge(graph, std::move(samples), std::move(workspace));
  OCTET_RETURN_IF_ERROR(
      RunAll(graph, judge.samples_, judge.workspace_.threads,
             [&](uint64_t hash, std::span<const Tensor> outputs, const Batch& call) {
               judge.references_[hash] = judge.blank_.Keep(outputs, call, kMostKeptValues);
             }));
  return judge;
}

absl::StatusOr<Comparison> Judge::Compare(Graph graph, int64_t samples) const {
  // Summed in the order of the hashes, the result does not depend on that of the data.
  std::map<uint64_t, Comparison> results;
  OCTET_RETURN_IF_ERROR(
      RunAll(std::move(graph), samples_.Subset(0, samples), workspace_.threads,
             [&](uint64_t hash, std::span<const Tensor> outputs, const Batch& call) {
               (results[hash] = blank_).Add(references_.at(hash), outputs, call);
             }));
  Comparison total = blank_;
  for (const auto& [hash, result] : results) total.Merge(result);
  return total;
}

absl::StatusOr<double> Judge::NoiseRatio(Graph graph, int64_t samples) const {
  OCTET_ASSIGN_OR_RETURN(const Comparison comparison, Compare(std::move(graph), samples));
  return comparison.NoiseRatio();
}

double ToDecibels(double noise_ratio) {
  constexpr double kLeastRatio = 1e-20;
  return -10 * std::log10(std::max(noise_ratio, kLeastRatio));
}

}  // namespace octet::internal
