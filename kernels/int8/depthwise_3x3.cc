#include "kernels/int8/depthwise_3x3.h"

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/conv_layout.h"
#include "kernels/int8/epilogue.h"
#include "kernels/parallel.h"
#include "kernels/saturation.h"

namespace octet::internal {
namespace {

using PanelWeights = Depthwise3x3Strip::Weights;
using TileRun = Depthwise3x3Strip::TileRun;

constexpr int kTaps = 9;
constexpr int kPanel = Depthwise3x3Strip::kChannels;
constexpr int kTilePixels = Depthwise3x3Strip::kTilePixels;
// Lines are worked on together, panel by panel, until they have this many pixels.
constexpr int64_t kStripPixels = 64;
constexpr double kNanosecondsPerPixel = 3;  // For one panel.

// Tiles that follow each other in a line, and need padding in the same columns.
struct Span {
  int64_t first_output;
  int64_t tiles;
};

// Empty if some channel's weights are not safe.
std::vector<PanelWeights> Pack(const ConvSpec& spec) {
  const auto groups = SaturationGroups({.groups = spec.groups, .kernel = {3, 3}}, 4);
  std::vector<PanelWeights> panels(CeilDiv(spec.groups, kPanel));
  for (int64_t channel = 0; channel < spec.groups; ++channel) {
    PanelWeights& panel = panels[channel / kPanel];
    int8_t weights[kTaps];
    for (int tap = 0; tap < kTaps; ++tap) {
      const int weight =
          WeightAt(spec.weights.data(), spec.weights.dtype(), channel * kTaps + tap) -
          ZeroPointOrZero(spec.weight_quantization, channel);
      if (weight < INT8_MIN || weight > INT8_MAX) return {};
      weights[tap] = weight;
      panel.sums[channel % kPanel] += weight;
    }
    if (!AreSafe(weights, groups)) return {};
    for (size_t i = 0; i < 2 * std::size(panel.pairs); ++i) {
      const int tap = Depthwise3x3Strip::kTapPairs[i / 2][i % 2];
      panel.pairs[i / 2][channel % kPanel][i % 2] = tap < 0 ? 0 : weights[tap];
    }
  }
  return panels;
}

// Covers a line with tiles. The last one of each phase of the dilation may overlap the one before.
std::vector<Span> CoverLine(const WindowAxis& x) {
  const int64_t reach = (kTilePixels - 1) * x.dilation;
  const auto is_inner = [&](int64_t first) {
    return first * x.stride >= x.pad &&
           (first + reach) * x.stride + 2 * x.dilation - x.pad < x.input;
  };
  std::vector<Span> spans;
  for (int64_t phase = 0; phase < x.dilation; ++phase) {
    const int64_t last = phase + (x.output - 1 - phase) / x.dilation * x.dilation;
    bool after_inner = false;
    for (int64_t next = phase; next <= last; next += kTilePixels * x.dilation) {
      const int64_t first = std::min(next, last - reach);
      if (after_inner && first == next && is_inner(first)) {
        ++spans.back().tiles;
      } else {
        spans.push_back({first, 1});
      }
      after_inner = is_inner(first);
    }
  }
  return spans;
}

class Depthwise3x3 final : public Kernel {
 public:
  Depthwise3x3(const ConvSpec& spec, const Target& target, const KernelContext& context,
               std::shared_ptr<const std::vector<PanelWeights>> weights)
      : target_(target),
        y_(WindowAxes(spec)[1]),
        x_(WindowAxes(spec)[2]),
        epilogue_(spec, target, {spec.groups, kPanel}, *context.weights),
        weights_(std::move(weights)),
        spans_(CoverLine(x_)),
        images_(spec.input.shape[0]),
        channels_(spec.groups),
        input_stride_(spec.input.PixelStride()),
        strip_lines_(CeilDiv(kStripPixels, x_.output)),
        threads_(context.threads),
        initial_(RoundUp(channels_, kPanel)),
        padding_(x_.input * input_stride_ + kPanel) {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      padding_[channel] = ZeroPointOrZero(spec.input.quantization, channel);
      initial_[channel] = -padding_[channel] * (*weights_)[channel / kPanel].sums[channel % kPanel];
    }
    has_zero_points_ = std::ranges::any_of(initial_, [](int32_t sum) { return sum != 0; });
    for (int64_t x = 1; x < x_.input; ++x) {
      std::copy_n(padding_.begin(), channels_, padding_.begin() + x * input_stride_);
    }
  }

  std::string name() const override { return target_.KernelName("depthwise_quads"); }
  size_t scratch_bytes() const override { return threads_ * thread_bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const double line_cost = kNanosecondsPerPixel * x_.output * weights_->size();
    ParallelFor(images_ * y_.output, line_cost, [&](int64_t begin, int64_t end, int thread) {
      for (; begin < end; begin += strip_lines_) {
        RunStrip(args, begin, std::min(strip_lines_, end - begin),
                 args.scratch + thread * thread_bytes());
      }
    });
    return absl::OkStatus();
  }

 private:
  int64_t thread_bytes() const {
    return RoundUp(strip_lines_ * spans_.size() * sizeof(TileRun), 64);
  }

  // `line` counts output lines through all images.
  void PlanLine(const uint8_t* input, int64_t line, int64_t first_output, TileRun* runs) const {
    const int64_t image = line / y_.output;
    const uint8_t* sources[3];
    for (int row = 0; row < 3; ++row) {
      const int64_t y = (line - image * y_.output) * y_.stride - y_.pad + row * y_.dilation;
      sources[row] = y >= 0 && y < y_.input
                         ? input + (image * y_.input + y) * x_.input * input_stride_
                         : padding_.data();
    }
    const int64_t columns = (kTilePixels - 1) * x_.stride + 3;
    for (const Span& span : spans_) {
      TileRun& run = *runs++;
      run.first_output = first_output + span.first_output;
      run.tiles = span.tiles;
      for (int64_t i = 0; i < columns; ++i) {
        const int64_t x = span.first_output * x_.stride - x_.pad + i * x_.dilation;
#pragma GCC unroll 8
        for (int row = 0; row < 3; ++row) {
          run.pixels[row][i] =
              x >= 0 && x < x_.input ? sources[row] + x * input_stride_ : padding_.data();
        }
      }
    }
  }

  void RunStrip(const KernelArgs& args, int64_t first_line, int64_t lines,
                std::byte* scratch) const {
    auto* const runs = reinterpret_cast<TileRun*>(scratch);
    for (int64_t i = 0; i < lines; ++i) {
      PlanLine(static_cast<const uint8_t*>(args.inputs[0]), first_line + i, i * x_.output,
               runs + i * spans_.size());
    }
    Depthwise3x3Strip strip{.runs = runs,
                            .run_count = lines * std::ssize(spans_),
                            .stride = x_.stride,
                            .tile_bytes = kTilePixels * x_.dilation * x_.stride * input_stride_};
    for (; strip.channel < channels_; strip.channel += kPanel) {
      strip.weights = &(*weights_)[strip.channel / kPanel];
      strip.initial = has_zero_points_ ? &initial_[strip.channel] : nullptr;
      const int channels = std::min<int64_t>(kPanel, channels_ - strip.channel);
      target_.int8.depthwise_3x3(
          strip, epilogue_.At(args, {first_line * x_.output, x_.dilation, strip.channel, channels,
                                     strip.channel / kPanel}));
    }
  }

  const Target& target_;
  WindowAxis y_;
  WindowAxis x_;
  Epilogue epilogue_;
  std::shared_ptr<const std::vector<PanelWeights>> weights_;
  std::vector<Span> spans_;
  int64_t images_;
  int64_t channels_;
  int64_t input_stride_;
  int64_t strip_lines_;
  int threads_;
  std::vector<int32_t> initial_;
  bool has_zero_points_;
  std::vector<uint8_t> padding_;  // An input line of zero points.
};

}  // namespace

std::unique_ptr<Kernel> MakeDepthwise3x3(const ConvSpec& spec, const Target& target,
                                         const KernelContext& context) {
  const WindowAxis x = WindowAxes(spec)[2];
  if (target.int8.depthwise_3x3 == nullptr || spec.transposed) return nullptr;
  if (spec.window.kernel != Shape{3, 3} || x.stride > 2 || x.output < kTilePixels * x.dilation) {
    return nullptr;
  }
  auto weights = context.weights->Get<std::vector<PanelWeights>>(
      spec.weights, "depthwise 3x3" + DescribeWeights(spec), [&] { return Pack(spec); });
  if (weights->empty()) return nullptr;
  return std::make_unique<Depthwise3x3>(spec, target, context, std::move(weights));
}

}  // namespace octet::internal
