#include "kernels/avx2/int8/winograd.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/avx2/int8/gemm.h"
#include "kernels/avx2/int8/weight_panel.h"
#include "kernels/avx2/int8/winograd_transforms.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// Tiles are transformed and multiplied in blocks. MultiplyPanel works on 4 of them at once.
constexpr int64_t kTileMultiple = 4;
// Weights that do not stay in the L2 cache must serve more tiles each time that they pass by.
constexpr int64_t kCachedWeightBytes = 320 << 10;
constexpr int64_t kSmallBlockTiles = 12;
constexpr int64_t kLargeBlockTiles = 28;
constexpr double kNanosecondsPerStep = 0.75;  // For one point and one panel.
constexpr double kTransformSteps = 2;
constexpr int32_t kZeros[kPanel] = {};

// An odd number of cache lines, so that the 36 points do not compete for the same cache sets.
int64_t SpreadOverSets(int64_t bytes) { return (CeilDiv(bytes, 64) | 1) * 64; }

class WinogradConv final : public Kernel {
 public:
  WinogradConv(const ConvSpec& spec, int threads, std::shared_ptr<const WinogradWeights> weights)
      : y_(WindowAxes(spec)[1]),
        x_(WindowAxes(spec)[2]),
        epilogue_(spec),
        weights_(std::move(weights)),
        initial_(InitialSums(weights_->sums, ZeroPointOrZero(spec.input.quantization, 0))),
        inputs_(spec.input_channels()),
        outputs_(spec.output_channels()),
        input_stride_(spec.input.PixelStride()),
        padding_(RoundUp(inputs_, kPanel), ZeroPointOrZero(spec.input.quantization, 0)),
        tiles_across_(CeilDiv(x_.output, kTileOutputs)),
        tiles_down_(CeilDiv(y_.output, kTileOutputs)),
        tiles_(spec.input.shape[0] * tiles_down_ * tiles_across_),
        panels_(CeilDiv(outputs_, kPanel)),
        block_tiles_(std::min(tiles_, streams_weights() ? kLargeBlockTiles : kSmallBlockTiles)),
        tile_bytes_(padding_.size() * sizeof(int16_t)),
        input_point_bytes_(SpreadOverSets(block_tiles_ * tile_bytes_)),
        output_point_bytes_(SpreadOverSets(block_tiles_ * kPanel * sizeof(int32_t))),
        threads_(threads) {}

  std::string name() const override { return "avx2:winograd"; }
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
    int32_t* output_points;  // [point][tile][kPanel]
    int32_t* sums;           // [line][pixel][kPanel]
  };

  bool streams_weights() const { return weights_->points.size() > kCachedWeightBytes; }
  int64_t output_point_size() const { return output_point_bytes_ / sizeof(int32_t); }
  int64_t sum_line_size() const { return block_tiles_ * kTileOutputs * kPanel; }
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
      const int64_t even = RoundUp(CeilDiv(left, CeilDiv(left, block_tiles_)), kTileMultiple);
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
      OCTET_UNROLL
      for (int x = 0; x < kTileInputs; ++x) {
        const bool inside = has_line && (whole_lines || (left + x >= 0 && left + x < x_.input));
        pixels[y * kTileInputs + x] =
            inside ? input + (first + x * input_stride_) : padding_.data();
      }
    }
    TransformInput(pixels, inputs_, points, input_point_bytes_);
  }

  int ChannelsOf(int64_t panel) const {
    return std::min<int64_t>(kPanel, outputs_ - panel * kPanel);
  }

  void MultiplyPoints(const Buffers& buffers, int64_t tiles, int64_t panel) const {
    const int64_t point_bytes = weights_->steps * kStepWeightBytes;
    PanelProduct product{
        .summation = Summation::kWide,
        .rows = buffers.input_points,
        .row_stride = tile_bytes_,
        .row_count = tiles,
        .weights = weights_->points.data<uint8_t>() + panel * kTilePoints * point_bytes,
        .steps = weights_->steps,
        .channels = ChannelsOf(panel),
        .initial = kZeros};
    for (int point = 0; point < kTilePoints; ++point) {
      product.upcoming = product.weights + point_bytes;
      MultiplyPanel(product, buffers.output_points + point * output_point_size());
      product.rows += input_point_bytes_;
      product.weights += point_bytes;
    }
  }

  void WriteTiles(const KernelArgs& args, const Buffers& buffers, int64_t first, int64_t count,
                  int64_t panel) const {
    OutputBlock block{.channel = panel * kPanel, .channels = ChannelsOf(panel)};
    for (int64_t done = 0; done < count;) {
      const int64_t tile_row = (first + done) / tiles_across_;
      const int64_t column = (first + done) % tiles_across_;
      const int64_t run = std::min(count - done, tiles_across_ - column);
      TransformOutput(buffers.output_points + done * kPanel, output_point_size(), run,
                      block.channels, &initial_[block.channel], buffers.sums, sum_line_size());
      const int64_t top = tile_row % tiles_down_ * kTileOutputs;
      const int64_t left = column * kTileOutputs;
      block.pixel = (tile_row / tiles_down_ * y_.output + top) * x_.output + left;
      block.pixels = std::min(run * kTileOutputs, x_.output - left);
      for (int64_t y = 0; y < kTileOutputs && top + y < y_.output; ++y, block.pixel += x_.output) {
        epilogue_.Apply(args, block, buffers.sums + y * sum_line_size());
      }
      done += run;
    }
  }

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

std::unique_ptr<Kernel> MakeWinogradConv(const ConvSpec& spec, const KernelContext& context) {
  auto weights =
      context.weights->Get<WinogradWeights>(spec.weights, "avx2 winograd" + DescribeWeights(spec),
                                            [&] { return TransformWeights(spec); });
  if (!weights->points.defined()) return nullptr;
  return std::make_unique<WinogradConv>(spec, context.threads, std::move(weights));
}

}  // namespace octet::internal
