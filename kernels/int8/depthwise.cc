// The output is cut into tiles, and those into panels of channels: see DepthwiseTile.
#include "kernels/int8/depthwise.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/int8/epilogue.h"
#include "kernels/parallel.h"
#include "kernels/phases.h"

namespace octet::internal {
namespace {

// A plane should stay in the first-level cache.
constexpr int64_t kPlaneBytes = 20 << 10;
constexpr int64_t kPlaneLineBytes = 2560;
constexpr int64_t kMinTileHeight = 4;
constexpr int64_t kMaxPlaneBytes = 8 << 20;
constexpr double kNanosecondsPerEntry = 0.5;  // For one pixel and one panel.

// How the taps of a tile's outputs find their entries in its plane.
struct PlaneLayout {
  PlaneLayout(const Phase& phase, Summation summation, int panel)
      : y(phase.axes[1]),
        x(phase.axes[2]),
        entry_bytes(panel * sizeof(int32_t)),
        tap_bits(summation == Summation::kDot ? 8 : 16),
        taps(std::min<int64_t>(32 / tap_bits, x.kernel)),
        runs(CeilDiv(x.kernel, taps)),
        spacing(runs == 1 ? x.stride : std::gcd(x.stride, taps * x.dilation)),
        line_spacing(y.kernel == 1 ? y.stride : std::gcd(y.stride, y.dilation)),
        widest_tile(std::max<int64_t>(
            4, kPlaneLineBytes / entry_bytes / std::max<int64_t>(1, x.stride / spacing) / 4 * 4)) {}

  int64_t Entries(int64_t width) const {
    return ((width - 1) * x.stride + (runs - 1) * taps * x.dilation) / spacing + 1;
  }
  int64_t Lines(int64_t height) const {
    return ((height - 1) * y.stride + (y.kernel - 1) * y.dilation) / line_spacing + 1;
  }
  bool fits() const {
    return static_cast<double>(Lines(kMinTileHeight)) * Entries(widest_tile) * entry_bytes <=
           kMaxPlaneBytes;
  }

  WindowAxis y;
  WindowAxis x;
  int64_t entry_bytes;
  int tap_bits;
  int64_t taps;          // In an entry.
  int64_t runs;          // Entries that a kernel row reads.
  int64_t spacing;       // Input columns from one entry to the next.
  int64_t line_spacing;  // Input lines from one line of the plane to the next.
  int64_t widest_tile;
};

struct DepthwiseWeights {
  std::vector<int32_t> sums;  // Of each channel's weights.
  Tensor entries;             // [panel][kernel row][run][channel], 32 bits each.
};

int CenteredWeight(const ConvSpec& spec, int64_t channel, int64_t taps, int64_t tap) {
  return WeightAt(spec.weights.data(), spec.weights.dtype(), channel * taps + tap) -
         ZeroPointOrZero(spec.weight_quantization, channel);
}

DepthwiseWeights Pack(const ConvSpec& spec, const Phase& phase, const PlaneLayout& layout,
                      int64_t panel) {
  const int64_t panels = CeilDiv(spec.groups, panel);
  const int64_t taps = WeightLayout(spec).taps;
  DepthwiseWeights packed{std::vector<int32_t>(panels * panel),
                          Tensor(DType::kInt32, {panels, layout.y.kernel, layout.runs, panel})};
  for (int64_t channel = 0; channel < spec.groups; ++channel) {
    for (int64_t y = 0; y < layout.y.kernel; ++y) {
      for (int64_t x = 0; x < layout.x.kernel; ++x) {
        const int weight = CenteredWeight(spec, channel, taps, phase.taps[y * layout.x.kernel + x]);
        const int64_t entry =
            (channel / panel * layout.y.kernel + y) * layout.runs + x / layout.taps;
        const uint32_t bits = weight & ((1 << layout.tap_bits) - 1);
        packed.entries.data<uint32_t>()[entry * panel + channel % panel] |=
            bits << (layout.taps - 1 - x % layout.taps) * layout.tap_bits;
        packed.sums[channel] += weight;
      }
    }
  }
  return packed;
}

Summation ChooseSummation(const ConvSpec& spec, const Int8Loops& loops) {
  if (!loops.has_dot) return Summation::kWide;
  const auto is_zero = [](int32_t level) { return level == 0; };
  if (spec.weights.dtype() == DType::kInt8 &&
      std::ranges::all_of(spec.weight_quantization.zero_point, is_zero))
    return Summation::kDot;
  const int64_t taps = WeightLayout(spec).taps;
  for (int64_t i = 0; i < spec.weights.size(); ++i) {
    const int weight = CenteredWeight(spec, i / taps, taps, i % taps);
    if (weight < INT8_MIN || weight > INT8_MAX) return Summation::kWide;
  }
  return Summation::kDot;
}

class PhaseFilter {
 public:
  PhaseFilter(const ConvSpec& spec, const Target& target, WeightCache& cache, Phase phase,
              Summation summation)
      : loops_(target.int8),
        phase_(std::move(phase)),
        layout_(phase_, summation, loops_.panel),
        weights_(cache.Get<DepthwiseWeights>(
            spec.weights,
            absl::StrCat(target.KernelName("depthwise"), DescribeWeights(spec), " width ",
                         layout_.x.kernel, " taps ", absl::StrJoin(phase_.taps, ",")),
            [&] { return Pack(spec, phase_, layout_, loops_.panel); })),
        initial_(weights_->sums.size()),
        padding_(weights_->sums.size()),
        images_(spec.input.shape[0]),
        channels_(spec.groups) {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      padding_[channel] = ZeroPointOrZero(spec.input.quantization, channel);
      initial_[channel] = -int64_t{padding_[channel]} * weights_->sums[channel];
    }
    const auto& [y, x] = std::tie(layout_.y, layout_.x);
    tile_width_ =
        std::min(x.output, RoundUp(CeilDiv(x.output, CeilDiv(x.output, layout_.widest_tile)), 4));
    line_bytes_ = layout_.Entries(tile_width_) * layout_.entry_bytes;
    const int64_t lines_per_output = y.stride / layout_.line_spacing;
    const int64_t spare_lines = kPlaneBytes / line_bytes_ - layout_.Lines(1);
    // A tile is at least as high as its window, or spreading would be most of the work.
    tile_height_ = std::min(y.output, std::max({spare_lines / lines_per_output + 1, kMinTileHeight,
                                                layout_.Lines(1) / lines_per_output}));
    for (int64_t row = 0; row < y.kernel; ++row) {
      for (int64_t run = 0; run < layout_.runs; ++run) {
        offsets_.push_back(row * y.dilation / layout_.line_spacing * line_bytes_ +
                           run * layout_.taps * x.dilation / layout_.spacing * layout_.entry_bytes);
      }
    }
    const int64_t common = std::gcd(layout_.spacing, x.dilation);
    tile_ = {.summation = summation,
             .pixel_stride = spec.input.PixelStride(),
             .image_height = y.input,
             .image_width = x.input,
             .line_spacing = layout_.line_spacing,
             .entries = layout_.Entries(tile_width_),
             .spacing = layout_.spacing,
             .dilation = x.dilation,
             .taps = static_cast<int>(layout_.taps),
             .chains = std::min(x.dilation / common, layout_.Entries(tile_width_)),
             .new_taps = static_cast<int>(std::min(layout_.spacing / common, layout_.taps)),
             .line_step = lines_per_output * line_bytes_,
             .pixel_step = x.stride / layout_.spacing * layout_.entry_bytes,
             .offset_count = std::ssize(offsets_),
             .destination_line = phase_.placements[1].step * spec.output.shape[3]};
  }

  int64_t plane_bytes() const { return layout_.Lines(tile_height_) * line_bytes_; }

  void Run(const KernelArgs& args, const Epilogue& epilogue) const {
    const int64_t height = layout_.y.output;
    const double line_cost = kNanosecondsPerEntry * (offsets_.size() + 4) * layout_.x.output *
                             CeilDiv(channels_, loops_.panel);
    ParallelFor(images_ * height, line_cost, [&](int64_t begin, int64_t end, int thread) {
      DepthwiseTile tile = tile_;
      tile.plane = reinterpret_cast<uint8_t*>(args.scratch) + thread * plane_bytes();
      tile.offsets = offsets_.data();
      for (; begin < end; begin += tile.height) {
        const int64_t lines = std::min(end - begin, height - begin % height);
        tile.height = CeilDiv(lines, CeilDiv(lines, tile_height_));
        for (int64_t x = 0; x < layout_.x.output; x += tile_width_)
          RunTile(args, epilogue, begin, x, tile);
      }
    });
  }

 private:
  // `line` counts output lines through all images.
  void RunTile(const KernelArgs& args, const Epilogue& epilogue, int64_t line, int64_t column,
               DepthwiseTile& tile) const {
    const auto& [y, x] = std::tie(layout_.y, layout_.x);
    const uint8_t* const image = static_cast<const uint8_t*>(args.inputs[0]) +
                                 line / y.output * y.input * x.input * tile.pixel_stride;
    tile.top = y.SourceOf(line % y.output, 0);
    tile.left = x.SourceOf(column, 0);
    tile.lines = layout_.Lines(tile.height);
    tile.width = std::min(tile_width_, x.output - column);
    OutputBlock block{phase_.OutputPixel(line * x.output + column), phase_.placements[2].step};
    for (; block.channel < channels_; block.channel += loops_.panel, ++block.panel) {
      block.channels = std::min<int64_t>(loops_.panel, channels_ - block.channel);
      tile.image = image + block.channel;
      tile.padding = &padding_[block.channel];
      tile.weights =
          weights_->entries.data<uint8_t>() + block.channel * offsets_.size() * sizeof(int32_t);
      tile.initial = &initial_[block.channel];
      loops_.depthwise(tile, epilogue.At(args, block));
    }
  }

  const Int8Loops& loops_;
  Phase phase_;
  PlaneLayout layout_;
  std::shared_ptr<const DepthwiseWeights> weights_;
  std::vector<int32_t> initial_;
  std::vector<uint8_t> padding_;
  int64_t images_;
  int64_t channels_;
  int64_t tile_width_;
  int64_t tile_height_;
  int64_t line_bytes_;  // Of the plane.
  std::vector<int64_t> offsets_;
  DepthwiseTile tile_;  // What all tiles share.
};

class DepthwiseConv final : public Kernel {
 public:
  DepthwiseConv(const ConvSpec& spec, const Target& target, const KernelContext& context,
                std::vector<Phase> phases, Summation summation)
      : target_(target),
        summation_(summation),
        epilogue_(spec, target, {spec.groups, target.int8.panel}, *context.weights) {
    for (Phase& phase : phases) {
      const PhaseFilter& filter =
          filters_.emplace_back(spec, target, *context.weights, std::move(phase), summation);
      scratch_bytes_ = std::max<size_t>(scratch_bytes_, context.threads * filter.plane_bytes());
    }
  }

  std::string name() const override {
    return target_.KernelName(summation_ == Summation::kDot ? "depthwise_dot" : "depthwise_wide");
  }
  size_t scratch_bytes() const override { return scratch_bytes_; }

  absl::Status Run(const KernelArgs& args) const override {
    for (const PhaseFilter& filter : filters_) filter.Run(args, epilogue_);
    return absl::OkStatus();
  }

 private:
  const Target& target_;
  Summation summation_;
  Epilogue epilogue_;
  std::vector<PhaseFilter> filters_;
  size_t scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> MakeDepthwiseConv(const ConvSpec& spec, const Target& target,
                                          const KernelContext& context) {
  std::vector<Phase> phases = SplitIntoPhases(spec);
  const Summation summation = ChooseSummation(spec, target.int8);
  const auto fits = [&](const Phase& phase) {
    return PlaneLayout(phase, summation, target.int8.panel).fits();
  };
  if (phases.empty() || !std::ranges::all_of(phases, fits)) return nullptr;
  return std::make_unique<DepthwiseConv>(spec, target, context, std::move(phases), summation);
}

}  // namespace octet::internal
