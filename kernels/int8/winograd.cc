#include "kernels/int8/winograd.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/int8/epilogue.h"
#include "kernels/int8/weight_panel.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// Tiles are transformed and multiplied in blocks. Weights that do not stay in the L2 cache must
// serve more tiles each time that they pass by.
constexpr int64_t kSmallBlockTiles = 12;
constexpr int64_t kLargeBlockTiles = 28;

constexpr double kNanosecondsPerStep = 0.75;  // For one point and one panel.
constexpr double kTransformSteps = 2;
constexpr int32_t kZeros[kWidestPanel] = {};

// An odd number of cache lines, so that the 36 points do not compete for the same cache sets.
int64_t SpreadOverSets(int64_t bytes) { return (CeilDiv(bytes, 64) | 1) * 64; }

struct WinogradWeights {
  int64_t steps = 0;          // Of a PanelProduct, through the input channels.
  Tensor points;              // [panel][point][step]; undefined if the sums would not be exact.
  std::vector<int32_t> sums;  // Of each output channel's weights.
};

WinogradWeights TransformWeights(const ConvSpec& spec, const Target& target) {
  const Int8Loops& loops = target.int8;
  WeightPanel source(spec, target);
  constexpr int64_t kStepInputs = kStepRowBytes / sizeof(int16_t);
  const int64_t steps = CeilDiv(spec.input_channels(), kStepInputs);
  std::vector<const int16_t*> depth;
  for (int64_t input = 0; input < steps * kStepInputs; ++input) {
    for (int tap = 0; tap < 9; ++tap) depth.push_back(source.At(input, tap));
  }
  const int64_t panel_bytes = kTilePoints * steps * loops.step_bytes();
  WinogradWeights packed{steps, AllocatePacked(source.panel_count() * panel_bytes),
                         std::vector<int32_t>(source.panel_count() * loops.panel)};
  for (int64_t panel = 0; panel < source.panel_count(); ++panel) {
    source.Read(panel);
    uint8_t* const to = packed.points.data<uint8_t>() + panel * panel_bytes;
    if (!loops.transform_weights(depth.data(), steps, to, &packed.sums[panel * loops.panel]))
      return {};
  }
  return packed;
}

class WinogradConv final : public Kernel {
 public:
  WinogradConv(const ConvSpec& spec, const Target& target, const KernelContext& context,
               std::shared_ptr<const WinogradWeights> weights)
      : target_(target),
        loops_(target.int8),
        y_(WindowAxes(spec)[1]),
        x_(WindowAxes(spec)[2]),
        epilogue_(spec, target, {spec.output_channels(), loops_.panel}, *context.weights),
        weights_(std::move(weights)),
        initial_(InitialSums(weights_->sums, ZeroPointOrZero(spec.input.quantization, 0))),
        inputs_(spec.input_channels()),
        outputs_(spec.output_channels()),
        input_stride_(spec.input.PixelStride()),
        padding_(RoundUp(inputs_, loops_.panel), ZeroPointOrZero(spec.input.quantization, 0)),
        tiles_across_(CeilDiv(x_.output, kTileOutputs)),
        tiles_down_(CeilDiv(y_.output, kTileOutputs)),
        tiles_(spec.input.shape[0] * tiles_down_ * tiles_across_),
        panels_(CeilDiv(outputs_, loops_.panel)),
        block_tiles_(std::min(
            tiles_,
            RoundUp(streams_weights() ? kLargeBlockTiles : kSmallBlockTiles, loops_.tile_rows))),
        tile_bytes_(padding_.size() * sizeof(int16_t)),
        input_point_bytes_(SpreadOverSets(block_tiles_ * tile_bytes_)),
        output_point_bytes_(SpreadOverSets(block_tiles_ * loops_.panel * sizeof(int32_t))),
        threads_(context.threads) {}

  std::string name() const override { return target_.KernelName("winograd"); }
  size_t scratch_bytes() const override { return threads_ * thread_bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const double cost = kNanosecondsPerStep * kTilePoints * (weights_->steps + kTransformSteps);
    if (streams_weights() && tiles_ < 2 * kSmallBlockTiles * threads_ && panels_ >= threads_) {
      ParallelFor(panels_, cost * tiles_, [&](int64_t begin, int64_t end, int thread) {
        RunPart(args, 0, tiles_, begin, end, thread);
      });
    } else {
      ParallelFor(tiles_, cost * panels_, [&](int64_t begin, int64_t end, int thread) {
        RunPart(args, begin, end, 0, panels_, thread);
      });
    }
    return absl::OkStatus();
  }

 private:
  struct Buffers {
    uint8_t* input_points;   // [point][tile][input channel]
    int32_t* output_points;  // [point][tile][panel]
    int32_t* sums;           // [line][pixel][panel]
  };

  bool streams_weights() const { return weights_->points.size() > target_.cache_bytes * 5 / 8; }
  int64_t output_point_size() const { return output_point_bytes_ / sizeof(int32_t); }
  int64_t sum_line_size() const { return block_tiles_ * kTileOutputs * loops_.panel; }
  int64_t thread_bytes() const {
    return kTilePoints * (input_point_bytes_ + output_point_bytes_) +
           kTileOutputs * sum_line_size() * sizeof(int32_t);
  }

  void RunPart(const KernelArgs& args, int64_t first_tile, int64_t end_tile, int64_t first_panel,
               int64_t end_panel, int thread) const {
    auto* const inputs = reinterpret_cast<uint8_t*>(args.scratch + thread * thread_bytes());
    uint8_t* const outputs = inputs + kTilePoints * input_point_bytes_;
    const Buffers buffers{inputs, reinterpret_cast<int32_t*>(outputs),
                          reinterpret_cast<int32_t*>(outputs + kTilePoints * output_point_bytes_)};
    while (first_tile < end_tile) {
      const int64_t left = end_tile - first_tile;
      const int64_t even = RoundUp(CeilDiv(left, CeilDiv(left, block_tiles_)), loops_.tile_rows);
      const int64_t count = std::min(left, even);
      for (int64_t i = 0; i < count; ++i) {
        ReadTile(static_cast<const uint8_t*>(args.inputs[0]), first_tile + i,
                 inputs + i * tile_bytes_);
      }
      for (int64_t panel = first_panel; panel < end_panel; ++panel) {
        MultiplyPoints(buffers, count, panel);
        WriteTiles(args, buffers, first_tile, count, panel);
      }
      first_tile += count;
    }
  }

  void ReadTile(const uint8_t* input, int64_t tile, uint8_t* points) const {
    const int64_t tile_row = tile / tiles_across_;
    const int64_t image = tile_row / tiles_down_;
    const int64_t top = tile_row % tiles_down_ * kTileOutputs - y_.pad;
    const int64_t left = tile % tiles_across_ * kTileOutputs - x_.pad;
    const bool whole_lines = left >= 0 && left + kTileInputs <= x_.input;
    const uint8_t* pixels[kTilePoints];
    for (int y = 0; y < kTileInputs; ++y) {
      const bool has_line = top + y >= 0 && top + y < y_.input;
      const int64_t first = ((image * y_.input + top + y) * x_.input + left) * input_stride_;
#pragma GCC unroll 8
      for (int x = 0; x < kTileInputs; ++x) {
        const bool inside = has_line && (whole_lines || (left + x >= 0 && left + x < x_.input));
        pixels[y * kTileInputs + x] =
            inside ? input + (first + x * input_stride_) : padding_.data();
      }
    }
    loops_.transform_input(pixels, inputs_, points, input_point_bytes_);
  }

  int ChannelsOf(int64_t panel) const {
    return std::min<int64_t>(loops_.panel, outputs_ - panel * loops_.panel);
  }

  void MultiplyPoints(const Buffers& buffers, int64_t tiles, int64_t panel) const {
    const int64_t point_bytes = weights_->steps * loops_.step_bytes();
    const PanelProduct product{
        .summation = Summation::kWide,
        .rows = buffers.input_points,
        .row_stride = tile_bytes_,
        .row_count = tiles,
        .weights = weights_->points.data<uint8_t>() + panel * kTilePoints * point_bytes,
        .steps = weights_->steps,
        .channels = ChannelsOf(panel),
        .initial = kZeros};
    loops_.multiply_points(product, input_point_bytes_, buffers.output_points, output_point_size());
  }

  void WriteTiles(const KernelArgs& args, const Buffers& buffers, int64_t first, int64_t count,
                  int64_t panel) const {
    OutputBlock block{
        .channel = panel * loops_.panel, .channels = ChannelsOf(panel), .panel = panel};
    for (int64_t done = 0; done < count;) {
      const int64_t tile_row = (first + done) / tiles_across_;
      const int64_t column = (first + done) % tiles_across_;
      const int64_t run = std::min(count - done, tiles_across_ - column);
      loops_.transform_output(buffers.output_points + done * loops_.panel, output_point_size(), run,
                              block.channels, &initial_[block.channel], buffers.sums,
                              sum_line_size());
      const int64_t top = tile_row % tiles_down_ * kTileOutputs;
      const int64_t left = column * kTileOutputs;
      block.pixel = (tile_row / tiles_down_ * y_.output + top) * x_.output + left;
      const int64_t pixels = std::min(run * kTileOutputs, x_.output - left);
      for (int64_t y = 0; y < kTileOutputs && top + y < y_.output; ++y, block.pixel += x_.output) {
        loops_.finish(buffers.sums + y * sum_line_size(), pixels, epilogue_.At(args, block));
      }
      done += run;
    }
  }

  const Target& target_;
  const Int8Loops& loops_;
  WindowAxis y_;
  WindowAxis x_;
  Epilogue epilogue_;
  std::shared_ptr<const WinogradWeights> weights_;
  std::vector<int32_t> initial_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t input_stride_;
  std::vector<uint8_t> padding_;  // A pixel of zero points.
  int64_t tiles_across_;
  int64_t tiles_down_;
  int64_t tiles_;
  int64_t panels_;
  int64_t block_tiles_;
  int64_t tile_bytes_;  // Of one tile at one input point.
  int64_t input_point_bytes_;
  int64_t output_point_bytes_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> MakeWinogradConv(const ConvSpec& spec, const Target& target,
                                         const KernelContext& context) {
  auto weights = context.weights->Get<WinogradWeights>(
      spec.weights, target.KernelName("winograd") + DescribeWeights(spec),
      [&] { return TransformWeights(spec, target); });
  if (!weights->points.defined()) return nullptr;
  return std::make_unique<WinogradConv>(spec, target, context, std::move(weights));
}

}  // namespace octet::internal
