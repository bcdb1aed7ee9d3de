#include "toolkit/train/pruning/compensated.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "quant/algorithms/pruned.h"
#include "toolkit/train/pruning/moments.h"
#include "toolkit/train/pruning/sparse_fit.h"

namespace octet::internal {
namespace {

constexpr int64_t kBlockSize = 1152;
constexpr int kTrialRounds = 4;
constexpr int kRounds = 16;
// A smaller trial would find only the weights that do nothing.
constexpr double kLeastTrialSparsity = 0.5;
// No layer keeps less than this share of what all keep on average.
constexpr double kLeastKeptShare = 0.25;

struct Bounds {
  int64_t least;
  int64_t most;
};

// The counts of zeros under the one threshold that makes them reach `total`, if any does.
std::vector<int64_t> CountsFor(std::span<const std::vector<float>> merits,
                               std::span<const Bounds> bounds, int64_t total) {
  std::vector<int64_t> counts(merits.size());
  const auto count_below = [&](uint32_t bits) {
    for (size_t i = 0; i < merits.size(); ++i) {
      counts[i] = std::clamp<int64_t>(
          std::ranges::lower_bound(merits[i], std::bit_cast<float>(bits)) - merits[i].begin(),
          bounds[i].least, bounds[i].most);
    }
    return std::reduce(counts.begin(), counts.end());
  };
  // Floats that are not negative are ordered as their bits.
  uint32_t low = 0;
  for (auto high = std::bit_cast<uint32_t>(INFINITY); low + 1 < high;) {
    const uint32_t middle = low + (high - low) / 2;
    (count_below(middle) < total ? low : high) = middle;
  }
  count_below(low + 1);
  const std::vector<int64_t> above = counts;
  int64_t missing = total - count_below(low);
  for (size_t i = 0; i < merits.size() && missing > 0; ++i) {
    const int64_t more = std::min(missing, above[i] - counts[i]);
    counts[i] += more;
    missing -= more;
  }
  return counts;
}

// Each row loses the same share.
TrialChange TryPruning(const PrunableLayer& layer, const SparseFit& fit, double sparsity) {
  const int64_t columns = layer.columns();
  const auto sum_of_squares = [&](int64_t row, const bool* skipped) {
    double sum = 0;
    for (int64_t i = row * columns; i < (row + 1) * columns; ++i) {
      const double strength = fit.strengths().data<float>()[i];
      if (skipped == nullptr || !skipped[i]) sum += strength * strength;
    }
    return sum;
  };
  std::vector<float> rates(layer.rows);
  for (int64_t row = 0; row < layer.rows; ++row)
    rates[row] = static_cast<float>(1 / std::max(sum_of_squares(row, nullptr), 1e-30));
  const SparseFit::Result result = fit.Fit(sparsity, rates, kTrialRounds);
  TrialChange trial{result.weights};
  for (int64_t row = 0; row < layer.rows; ++row)
    trial.costs.push_back(sum_of_squares(row, result.mask.data<bool>()));
  return trial;
}

}  // namespace

std::vector<double> ShareSparsity(std::span<const std::vector<float>> merits, double sparsity) {
  const auto part = [](double share, size_t size) {
    return static_cast<int64_t>(std::ceil(share * static_cast<double>(size) - 1e-6));
  };
  size_t size = 0;
  std::vector<Bounds> bounds;
  for (const std::vector<float>& layer : merits) {
    size += layer.size();
    const int64_t allowed = std::ranges::lower_bound(layer, INFINITY) - layer.begin();
    bounds.push_back(
        {0, std::min(allowed, part(1 - kLeastKeptShare * (1 - sparsity), layer.size()))});
  }
  const int64_t total = part(sparsity, size);
  std::vector<int64_t> counts = CountsFor(merits, bounds, total);
  // Calibration would fill in the zeros of a layer that has few. Settling some layers moves others.
  for (bool settled = sparsity < kLeastPrunedShare; !std::exchange(settled, true);) {
    int64_t reachable = 0;
    for (size_t i = 0; i < merits.size(); ++i) {
      const int64_t least = part(kLeastPrunedShare, merits[i].size());
      if (counts[i] > 0 && counts[i] < least && least <= bounds[i].most) {
        bounds[i] = 2 * counts[i] < least ? Bounds{0, 0} : Bounds{least, bounds[i].most};
        settled = false;
      }
      reachable += bounds[i].most;
    }
    if (reachable < total) break;
    counts = CountsFor(merits, bounds, total);
  }
  std::vector<double> shares(merits.size());
  for (size_t i = 0; i < merits.size(); ++i)
    shares[i] = static_cast<double>(counts[i]) / static_cast<double>(merits[i].size());
  return shares;
}

absl::Status PruneWithCompensation(const PruneSubject& subject,
                                   std::span<const SparsityGoal> goals) {
  std::vector<PrunableLayer> layers;
  for (const SparsityGoal& goal : goals)
    layers.insert(layers.end(), goal.layers.begin(), goal.layers.end());
  OCTET_ASSIGN_OR_RETURN(
      std::vector<InputMoments> moments,
      MeasureInputs(WithVariables(subject.graph, subject.variables, Snapshot::kLatest), layers,
                    kBlockSize, SamplesToFit(subject.samples), subject.workspace));
  std::vector<SparseFit> fits;
  std::vector<TrialChange> trials;
  for (const SparsityGoal& goal : goals) {
    for (size_t end = fits.size() + goal.layers.size(), i = fits.size(); i < end; ++i) {
      OCTET_RETURN_IF_ERROR(
          subject.workspace.Report("Trying layers", std::ssize(fits), std::ssize(layers)));
      fits.emplace_back(layers[i], moments[i], goal.pattern);
      moments[i].blocks.clear();
      trials.push_back(
          TryPruning(layers[i], fits[i], std::max(goal.sparsity, kLeastTrialSparsity)));
    }
  }
  OCTET_ASSIGN_OR_RETURN(const auto rates, MeasureHarm(subject, layers, moments, trials));
  trials.clear();

  for (size_t i = 0; const SparsityGoal& goal : goals) {
    std::vector<std::vector<float>> merits;
    for (size_t k = i; k < i + goal.layers.size(); ++k)
      std::ranges::sort(merits.emplace_back(
          BlockMagnitudes(fits[k].Merits(fits[k].strengths(), rates[k]), 0, goal.pattern)));
    for (const double sparsity : ShareSparsity(merits, goal.sparsity)) {
      OCTET_RETURN_IF_ERROR(
          subject.workspace.Report("Pruning", static_cast<int64_t>(i), std::ssize(layers)));
      if (sparsity > 0) {
        const SparseFit::Result result = fits[i].Fit(sparsity, rates[i], kRounds);
        layers[i].Replace(result.weights, moments[i].means, subject.variables);
        layers[i].weight->mask = layers[i].FromRows(result.mask);
        layers[i].weight->ApplyMask();
      }
      ++i;
    }
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
