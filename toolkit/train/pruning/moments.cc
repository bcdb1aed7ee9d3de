#include "toolkit/train/pruning/moments.h"

#include <cmath>

#include "engine/session.h"
#include "kernels/parallel.h"
#include "quant/algorithms/patches.h"
#include "quant/calibration/collector.h"
#include "quant/team/team.h"

namespace octet::internal {
namespace {

class PatchSums {
 public:
  PatchSums(const PrunableLayer& layer, int64_t block_size)
      : layer_(layer), moments_{.taps = layer.taps} {
    if (!layer.can_be_fitted) return;
    const int64_t channels = CeilDiv(layer.inputs, CeilDiv(layer.columns(), block_size));
    for (int64_t group = 0; group < layer.groups; ++group) {
      for (int64_t first = 0; first < layer.inputs; first += channels)
        moments_.blocks.emplace_back(std::min(channels, layer.inputs - first) * layer.taps);
    }
    width_ = layer.groups * layer.columns();
    moments_.means.resize(width_);
    deviations_.resize(width_);
  }

  int64_t wanted_patches() const {
    constexpr int64_t kPerColumn = 10;
    constexpr int64_t kLeast = 4096;
    return std::max(kLeast, kPerColumn * moments_.blocks[0].size());
  }

  absl::Status Add(const Tap& tap, const Batch& call, int64_t count, uint64_t seed) {
    if (tap.stored.size() == 0) return absl::OkStatus();
    if (layer_.weight->value.rank() > 2) return AddWindows(tap, call, count, seed);
    PickRows(AroundChannels(tap, call, -1), count, seed, [this](std::span<const float> row) {
      waiting_.insert(waiting_.end(), row.begin(), row.end());
      Commit(row);
    });
    return absl::OkStatus();
  }

  InputMoments Finish() && {
    Flush();
    // The sums are about the first patches' mean. They move to the true one, or else to zero.
    const auto count = static_cast<double>(std::max<int64_t>(moments_.patches, 1));
    std::vector<double> about(width_);
    for (int64_t i = 0; i < width_; ++i) {
      deviations_[i] /= count;
      moments_.means[i] += static_cast<float>(deviations_[i]);
      if (layer_.bias == nullptr) about[i] = moments_.means[i];
    }
    for (int64_t first = 0; Triangle& block : moments_.blocks) {
      for (int64_t j = first; j < first + block.size(); ++j) {
        for (int64_t i = first; i <= j; ++i)
          block.at(i - first, j - first) +=
              static_cast<float>(count * (about[i] * about[j] - deviations_[i] * deviations_[j]));
      }
      first += block.size();
    }
    if (layer_.bias == nullptr) moments_.means.clear();
    return std::move(moments_);
  }

 private:
  static constexpr int64_t kCapacity = 64;

  absl::Status AddWindows(const Tap& tap, const Batch& call, int64_t count, uint64_t seed) {
    const TappedImages images(tap);
    const Shape& weights = layer_.weight->value.shape();
    const bool transposed = layer_.node.Is("ConvTranspose");
    OCTET_ASSIGN_OR_RETURN(const Window window, (transposed ? ParseTransposedWindow : ParseWindow)(
                                                    layer_.node.op, images.sides(),
                                                    {weights.begin() + 2, weights.end()}));
    for (const TappedImages::Position position : images.Pick(window, call, count, seed)) {
      waiting_.resize(waiting_.size() + width_);
      const std::span<float> patch = std::span(waiting_).last(width_);
      images.AddWindow(window, position, 1, patch, transposed);
      Commit(patch);
    }
    return absl::OkStatus();
  }

  void Commit(std::span<const float> patch) {
    if (!std::ranges::all_of(patch, [](float value) { return std::isfinite(value); }))
      waiting_.resize(waiting_.size() - width_);
    if (std::ssize(waiting_) == kCapacity * width_) Flush();
  }

  void Flush() {
    if (waiting_.empty()) return;
    const int64_t rows = std::ssize(waiting_) / width_;
    for (size_t i = 0; moments_.patches == 0 && i < waiting_.size(); ++i)
      moments_.means[i % width_] += waiting_[i] / static_cast<float>(rows);
    Tensor panels(DType::kFloat32, {RoundUp(moments_.blocks[0].size(), kPanelLanes) * kCapacity});
    for (int64_t first = 0; Triangle& block : moments_.blocks) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = 0; i < block.size(); ++i) {
          const float deviation = waiting_[row * width_ + first + i] - moments_.means[first + i];
          deviations_[first + i] += deviation;
          panels
              .data<float>()[(i / kPanelLanes * kCapacity + row) * kPanelLanes + i % kPanelLanes] =
              deviation;
        }
      }
      block.AddGram(panels.data<float>(), kCapacity, rows);
      first += block.size();
    }
    moments_.patches += rows;
    waiting_.clear();
  }

  const PrunableLayer& layer_;
  InputMoments moments_;
  int64_t width_ = 0;
  std::vector<float> waiting_;  // Patches, row after row.
  std::vector<double> deviations_;
};

}  // namespace

absl::StatusOr<std::vector<InputMoments>> MeasureInputs(const Graph& model,
                                                        std::span<const PrunableLayer> layers,
                                                        int64_t block_size, const Samples& samples,
                                                        const Workspace& workspace) {
  // As for calibration, ranks share the layers.
  const Team& team = Team::Current();
  std::vector<PatchSums> sums;
  std::map<std::string, std::vector<size_t>> readers;
  SessionOptions options{.threads = workspace.threads, .max_cached_plans = 2};
  for (const PrunableLayer& layer : layers) {
    if (layer.can_be_fitted) options.taps.insert(layer.node.input(0));
    if (layer.can_be_fitted && team.Owns(std::ssize(sums)))
      readers[layer.node.input(0)].push_back(sums.size());
    sums.emplace_back(layer, block_size);
  }
  OCTET_ASSIGN_OR_RETURN(const auto session, Session::Create(model, std::move(options)));
  int64_t done = 0;
  OCTET_RETURN_IF_ERROR(samples.ForEachInHashOrder([&](const Batch& call, const Sample& sample) {
    const RunOptions run{.on_tap = [&](const Tap& tap) {
      for (const size_t i : readers[tap.name])
        OCTET_RETURN_IF_ERROR(
            sums[i].Add(tap, call, CeilDiv(sums[i].wanted_patches(), samples.size()), sample.hash));
      return absl::OkStatus();
    }};
    OCTET_RETURN_IF_ERROR(WithContext(session->Run(call.inputs, run).status(), Describe(call)));
    return workspace.Report("Measuring layers", ++done, samples.size());
  }));
  std::vector<InputMoments> moments;
  for (PatchSums& own : sums) {
    const int owner = team.OwnerOf(std::ssize(moments));
    OCTET_RETURN_IF_ERROR(TakeFromRank(owner, moments.emplace_back(std::move(own).Finish())));
  }
  return moments;
}

Correlations::Correlations(const Triangle& sums, int64_t patches)
    : matrix(sums.size()), deviations(sums.size(), 1) {
  // Without it, weights on inputs that seldom fire would grow without bound.
  constexpr double kFloor = 0.003;
  constexpr double kLeastDamping = 0.005;
  constexpr double kDampingOfScarcity = 0.2;
  const int64_t size = sums.size();
  const auto count = static_cast<double>(std::max<int64_t>(patches, 1));
  double mean = 0;
  for (int64_t i = 0; i < size; ++i)
    mean += std::max<double>(sums.at(i, i), 0) / count / static_cast<double>(size);
  for (int64_t i = 0; i < size; ++i) matrix.at(i, i) = 1;
  if (!std::isnormal(static_cast<float>(mean))) {
    std::ranges::fill(deviations, std::sqrt(std::numeric_limits<float>::min()));
    return;
  }
  const double trust =
      1 / (1 + kLeastDamping + kDampingOfScarcity * static_cast<double>(size) / count);
  for (int64_t j = 0; j < size; ++j) {
    deviations[j] =
        static_cast<float>(std::sqrt(std::max<double>(sums.at(j, j), 0) / count + kFloor * mean));
    for (int64_t i = 0; i < j; ++i)
      matrix.at(i, j) =
          static_cast<float>(trust * sums.at(i, j) / count / deviations[i] / deviations[j]);
  }
}

std::vector<float> Correlations::Inverse(std::span<const int64_t> columns, float ridge) const {
  const auto size = std::ssize(columns);
  Triangle root(size);
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t i = 0; i < j; ++i) root.at(i, j) = at(columns[i], columns[j]);
    root.at(j, j) = 1 + ridge;
  }
  if (root.Factorize()) return root.Inverse();
  // Rounding has spoiled the sums, so the columns count as unrelated.
  std::vector<float> inverse(size * size);
  for (int64_t i = 0; i < size; ++i) inverse[i * size + i] = 1 / (1 + ridge);
  return inverse;
}

void AddMatrixProduct(std::span<const float> factors, std::span<const float> panel,
                      std::span<float> out) {
  constexpr int64_t kRowsInCache = 96;
  const int64_t depth = std::ssize(panel) / kPanelLanes;
  for (int64_t first = 0; first < depth; first += kRowsInCache) {
    for (int64_t j = 0; j < std::ssize(out) / kPanelLanes; ++j)
      AddProducts(&factors[j * depth + first], 1, &panel[first * kPanelLanes],
                  std::min(kRowsInCache, depth - first), &out[j * kPanelLanes]);
  }
}

}  // namespace octet::internal
