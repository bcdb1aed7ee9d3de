#include "quant/algorithms/moments.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/ops/window.h"
#include "kernels/parallel.h"
#include "quant/algorithms/patches.h"
#include "quant/calibration/collector.h"
#include "quant/calibration/range.h"
#include "quant/team/team.h"

namespace octet::internal {
namespace {

// Collects patches, and multiplies them once there are enough to use the cache well.
class Accumulator {
 public:
  Accumulator(const Layer& layer, const TensorStatistics& input, int64_t block_size)
      : layer_(layer), moments_{.taps = layer.taps()} {
    for (const Histogram& channel : input.channels) {
      const Distribution values(channel);
      moments_.means.insert(moments_.means.end(), layer.taps(), values.mean());
      moments_.nonzero_share += values.nonzero_share() / input.channels.size();
      if (layer.geometry.is_depthwise())
        gains_.push_back(values.variance() > 0 ? 1 / std::sqrt(values.variance()) : 0);
    }
    const int64_t columns = layer.geometry.input_channels * layer.taps();
    const int64_t even_size = RoundUp(CeilDiv(columns, CeilDiv(columns, block_size)), kPanelLanes);
    for (int64_t first = 0; first < columns; first += even_size)
      moments_.blocks.emplace_back(std::min(even_size, columns - first));
    patch_.resize(moments_.means.size());
    deviations_.resize(patch_.size());
    waiting_ = Tensor(DType::kFloat32, {RoundUp(columns, kPanelLanes) * kCapacity});
  }

  absl::Status Add(const Tap& tap, const Batch& call, int64_t count, uint64_t seed) {
    if (tap.stored.size() == 0) return absl::OkStatus();
    // Each window of a depthwise layer gives as many patches as it has channels.
    constexpr int64_t kFewerWindows = 16;
    if (!gains_.empty()) count = CeilDiv(count, kFewerWindows);
    if (layer_.is_convolution()) return AddWindows(tap, call, count, seed);
    const Tensor values = AroundChannels(tap, call, -1);
    if (values.shape()[1] != layer_.input_channels()) return absl::OkStatus();
    PickRows(values, count, seed, [this](std::span<const float> row) {
      std::ranges::copy(row, patch_.begin());
      Commit();
    });
    return absl::OkStatus();
  }

  InputMoments Finish() && {
    Flush();
    // Without padding, the histograms' means are the better ones: they cover all the data.
    for (size_t i = 0; i < deviations_.size() && layer_.is_padded() && windows_ > 0; ++i)
      moments_.means[i] += deviations_[i] / windows_;
    waiting_ = {};
    return std::move(moments_);
  }

 private:
  static constexpr int64_t kCapacity = 64;

  absl::Status AddWindows(const Tap& tap, const Batch& call, int64_t count, uint64_t seed) {
    const TappedImages images(tap);
    const Shape& shape = images.shape();
    const Shape& kernel = layer_.geometry.kernel;
    if (shape.size() != kernel.size() + 2 || shape[1] != layer_.input_channels())
      return absl::OkStatus();
    OCTET_ASSIGN_OR_RETURN(const Window window,
                           ParseWindow(layer_.node().op, images.sides(), kernel));
    const std::vector<double> deviations_before = deviations_;
    const int64_t windows_before = windows_;
    // Later layers average neighbouring pixels, so an error that these share does more harm.
    constexpr float kNeighbourShare = 0.25F;
    for (const auto& [image, pixel] : images.Pick(window, call, count, seed)) {
      std::ranges::fill(patch_, 0);
      images.AddWindow(window, {image, pixel}, 1 - kNeighbourShare, patch_);
      images.AddWindow(window, {image, NeighbourOf(window, pixel, windows_)}, kNeighbourShare,
                       patch_);
      Commit();
    }
    if (gains_.empty()) StressMeanPatch(deviations_before, windows_ - windows_before);
    return absl::OkStatus();
  }

  // An error that is alike all over an image survives the pooling and filtering that average others
  // away. So the mean of the windows just added counts several times more.
  void StressMeanPatch(const std::vector<double>& deviations_before, int64_t windows) {
    constexpr double kExtraWeight = 3;
    if (windows < 2) return;
    const double gain = std::sqrt(kExtraWeight / windows);
    for (size_t i = 0; i < patch_.size(); ++i)
      patch_[i] = gain * (deviations_[i] - deviations_before[i]);
    Append(patch_);
  }

  // The next output pixel in one of the directions, which take turns. At the edge, the pixel
  // itself.
  static int64_t NeighbourOf(const Window& window, int64_t pixel, int64_t turn) {
    const int64_t axis = turn / 2 % window.rank();
    const int64_t stride = Product(window.output, axis + 1);
    const int64_t step = turn % 2 == 0 ? 1 : -1;
    const int64_t at = pixel / stride % window.output[axis] + step;
    return at >= 0 && at < window.output[axis] ? pixel + step * stride : pixel;
  }

  void Commit() {
    if (!std::ranges::all_of(patch_, [](float value) { return std::isfinite(value); })) return;
    for (size_t i = 0; i < deviations_.size(); ++i)
      deviations_[i] += patch_[i] -= moments_.means[i];
    ++windows_;
    if (gains_.empty()) return Append(patch_);
    const size_t taps = patch_.size() / gains_.size();
    constexpr size_t kChannelsAtOnce = 32;
    const size_t stride = CeilDiv(gains_.size(), kChannelsAtOnce);
    for (size_t c = windows_ % stride; c < gains_.size(); c += stride) {
      const std::span<float> own = std::span(patch_).subspan(c * taps, taps);
      for (float& value : own) value *= gains_[c];
      Append(own);
    }
  }

  void Append(std::span<const float> patch) {
    for (size_t first = 0; first < patch.size(); first += kPanelLanes)
      std::copy_n(&patch[first], std::min<size_t>(kPanelLanes, patch.size() - first),
                  waiting_.data<float>() + first * kCapacity + rows_ * kPanelLanes);
    ++moments_.patches;
    if (++rows_ == kCapacity) Flush();
  }

  void Flush() {
    int64_t first = 0;
    for (Triangle& block : moments_.blocks) {
      block.AddGram(waiting_.data<float>() + first * kCapacity, kCapacity, rows_);
      first += block.size();
    }
    rows_ = 0;
  }

  const Layer& layer_;
  InputMoments moments_;
  std::vector<float> patch_;
  std::vector<double> deviations_;
  Tensor waiting_;  // [panel, kCapacity, kPanelLanes], aligned for the widest vectors.
  int64_t rows_ = 0;
  int64_t windows_ = 0;
  std::vector<float> gains_;  // For a depthwise layer: they give its channels equal weight.
};

}  // namespace

absl::Status TakeFromRank(int rank, InputMoments& moments) {
  Team& team = Team::Current();
  if (team.size() == 1) return absl::OkStatus();
  Parcel own = {Tensor(DType::kInt64, {}, &moments.patches),
                Tensor(DType::kFloat32, {std::ssize(moments.means)}, moments.means.data())};
  for (Triangle& block : moments.blocks)
    own.emplace_back(DType::kFloat32, Shape{std::ssize(block.storage())}, block.storage().data());
  OCTET_ASSIGN_OR_RETURN(const Parcel theirs, team.From(rank, [&] { return own; }));
  for (size_t i = 0; i < own.size() && rank != team.rank(); ++i)
    std::copy_n(theirs[i].data<char>(), own[i].bytes(), own[i].data<char>());
  return absl::OkStatus();
}

absl::StatusOr<Moments> CollectMoments(const FloatModel& model, const Samples& samples,
                                       const MomentOptions& options, const Workspace& workspace) {
  struct Job {
    Accumulator accumulator;
    std::vector<const Layer*> layers;
    int64_t number;
  };
  // Sums depend on their order, so ranks share the layers, and each runs all samples.
  Team& team = Team::Current();
  int64_t job_count = 0;
  std::map<std::string, std::vector<Job>> jobs;
  SessionOptions session_options{.threads = workspace.threads, .max_cached_plans = 2};
  for (const Layer* layer : model.layers()) {
    if (!layer->can_be_static() || layer->kind == Layer::kConvTranspose ||
        (layer->geometry.groups > 1 && !layer->geometry.is_depthwise()))
      continue;
    const TensorStatistics* input = model.InputChannelsOf(*layer);
    if (input == nullptr) continue;
    std::vector<Job>& readers = jobs[layer->input()];
    if (readers.empty() || layer->is_convolution())
      readers.push_back({{*layer, *input, options.block_size}, {}, job_count++});
    readers.back().layers.push_back(layer);
    session_options.taps.insert(layer->input());
  }
  Moments moments;
  if (jobs.empty() || samples.size() == 0) return moments;
  OCTET_ASSIGN_OR_RETURN(const auto session,
                         Session::Create(model.graph(), std::move(session_options)));
  int64_t done = 0;
  OCTET_RETURN_IF_ERROR(samples.ForEachInHashOrder([&](const Batch& call, const Sample& sample) {
    const RunOptions run{.on_tap = [&](const Tap& tap) {
      for (Job& job : jobs[tap.name]) {
        if (!team.Owns(job.number)) continue;
        OCTET_RETURN_IF_ERROR(
            job.accumulator.Add(tap, call, CeilDiv(options.patches, samples.size()), sample.hash));
      }
      return absl::OkStatus();
    }};
    OCTET_RETURN_IF_ERROR(WithContext(session->Run(call.inputs, run).status(), Describe(call)));
    return workspace.Report("Fitting weights", ++done, samples.size());
  }));
  const ThreadScope threads(session->threads());
  for (auto& [value, readers] : jobs) {
    for (Job& job : readers) {
      const auto finished = std::make_shared<InputMoments>(std::move(job.accumulator).Finish());
      OCTET_RETURN_IF_ERROR(TakeFromRank(team.OwnerOf(job.number), *finished));
      for (const Layer* layer : job.layers) moments[layer->name()] = finished;
    }
  }
  return moments;
}

}  // namespace octet::internal
