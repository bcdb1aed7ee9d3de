// 1-D convolutions by Winograd's method: a block of tiles goes to points, each point is a product
// with its own weights, and the sums go back to pixels.
#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/float/conv.h"
#include "kernels/float/epilogue.h"
#include "kernels/float/target.h"
#include "kernels/float/winograd_scheme.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"
#include "kernels/phases.h"

namespace octet::internal {
namespace {

constexpr int64_t kLeastTiles = 12;      // With fewer, reading the larger weights takes longest.
constexpr int64_t kMostDepth = 1 << 14;  // Bounds the scratch memory.

// One channel of a tile is transformed in the time of this many products.
constexpr int64_t kTransformCost = 200;
constexpr double kMostCost = 0.95;  // Beside the direct method's.

// Weights that do not stay in the L2 cache pass by once for each block.
constexpr int64_t kBlockTiles = 24;
constexpr int64_t kStreamingBlockTiles = 48;

// The output channels whose sums are held at once.
constexpr int64_t kPassChannels = 64;

// Keeps the points of a tile out of each other's cache sets.
constexpr int64_t kPointGap = 16;

// Sums below this cannot overflow on their way back to pixels.
constexpr float kLargestSafeSum = 1e36F;

constexpr double kNanosecondsPerProduct = 0.022;

// One phase of the layer.
struct Part {
  Phase phase;
  WinogradScheme scheme;
  int64_t tiles;  // Of one image.
  std::shared_ptr<const Tensor> weights;

  const WindowAxis& axis() const { return phase.axes[2]; }
};

struct Tile {
  int64_t image;
  int64_t pixel;    // The first, counted within the phase.
  int64_t outputs;  // Those that the phase has.
};

class FloatWinograd final : public Kernel {
 public:
  FloatWinograd(const ConvSpec& spec, const Target& target, int threads, std::vector<Part> parts)
      : target_(target),
        loops_(target.floats),
        parts_(std::move(parts)),
        layout_(spec),
        plain_weights_(spec.weights),
        images_(spec.input.shape[0]),
        pixel_stride_(spec.input.PixelStride()),
        output_pixels_(spec.output.shape.back()),
        epilogue_(spec, target, layout_.outputs % loops_.lanes != 0),
        zeros_(std::max(layout_.inputs, kPassChannels)),
        passes_(CeilDiv(layout_.outputs, kPassChannels)),
        scratch_(threads) {
    int64_t tiles = 0;
    int64_t chunks = 0;
    int64_t direct_taps = 0;
    int64_t weight_bytes = 0;
    for (const Part& part : parts_) {
      tiles = std::max(tiles, images_ * part.tiles);
      chunks = std::max(chunks, std::ssize(part.scheme.chunks));
      direct_taps = std::max(direct_taps, std::ssize(part.scheme.direct_taps));
      weight_bytes += static_cast<int64_t>(part.weights->bytes());
    }
    const int64_t block =
        weight_bytes > target.cache_bytes / 2 ? kStreamingBlockTiles : kBlockTiles;
    blocks_ = CeilDiv(tiles, block);
    if (tiles >= kLeastTiles * threads) blocks_ = RoundUp(blocks_, threads);
    const int64_t unit_products = CeilDiv(tiles, blocks_) * parts_[0].scheme.ProductsPerTile() *
                                  layout_.inputs * CeilDiv(layout_.outputs, passes_);
    unit_nanoseconds_ = kNanosecondsPerProduct * static_cast<double>(unit_products);
    const int64_t direct_rows = direct_taps > 0 ? block * kFloatPoints : 0;
    tiles_ = scratch_.Add<Tile>(block);
    points_ = scratch_.Add<float>(kFloatPoints * (block * chunks * layout_.inputs + kPointGap));
    point_rows_ = scratch_.Add<const float*>(kFloatPoints * block);
    direct_rows_ = scratch_.Add<const float*>(direct_taps * direct_rows);
    sums_ = scratch_.Add<float>(kFloatPoints * (block * kPassChannels + kPointGap));
    direct_sums_ = scratch_.Add<float>(direct_rows * kPassChannels);
    mended_ = scratch_.Add<float>(kFloatPoints * kPassChannels);
    buffer_ = scratch_.Add<float>(epilogue_.BufferFloats({kFloatPoints, kPassChannels}));
  }

  std::string name() const override { return target_.KernelName("float_winograd"); }
  size_t scratch_bytes() const override { return scratch_.bytes(); }

  // The units of work are [block][part][pass], so that the phases of a block share its input.
  absl::Status Run(const KernelArgs& args) const override {
    const int64_t parts = std::ssize(parts_);
    ParallelFor(blocks_ * parts * passes_, unit_nanoseconds_,
                [&](int64_t begin, int64_t end, int thread) {
                  for (int64_t unit = begin / passes_; unit * passes_ < end; ++unit) {
                    RunBlock({args, thread, parts_[unit % parts]}, unit / parts,
                             std::max<int64_t>(begin - unit * passes_, 0),
                             std::min(end - unit * passes_, passes_));
                  }
                });
    return absl::OkStatus();
  }

 private:
  // A thread's block of tiles, and the output channels of its current pass.
  struct Work {
    const KernelArgs& args;
    int thread;
    const Part& part;
    std::span<Tile> tiles;
    int64_t channel;
    int64_t width;
  };

  template <typename T>
  T* Scratch(const Work& work, ScratchLayout::Buffer buffer) const {
    return scratch_.Get<T>(work.args, work.thread, buffer);
  }

  void RunBlock(Work work, int64_t block, int64_t first_pass, int64_t end_pass) const {
    work.tiles = ListTiles(work, block);
    if (work.tiles.empty()) return;
    TransformInput(work);
    for (int64_t pass = first_pass; pass < end_pass; ++pass) {
      work.channel = pass * kPassChannels;
      work.width = std::min(kPassChannels, layout_.outputs - work.channel);
      Multiply(work);
      for (int64_t tile = 0; tile < std::ssize(work.tiles); ++tile) TransformOutput(work, tile);
    }
  }

  // Blocks are even, in whole register tiles.
  std::span<Tile> ListTiles(const Work& work, int64_t block) const {
    const Part& part = work.part;
    const int64_t all = images_ * part.tiles;
    const auto start_of = [&](int64_t index) {
      return std::min(CeilDiv(all, loops_.tile_rows) * index / blocks_ * loops_.tile_rows, all);
    };
    const int64_t first = start_of(block);
    const std::span tiles(Scratch<Tile>(work, tiles_), start_of(block + 1) - first);
    for (int64_t i = 0; i < std::ssize(tiles); ++i) {
      const int64_t pixel = part.scheme.FirstPixelOf((first + i) % part.tiles);
      const int64_t left = CeilDiv(part.axis().output - pixel, part.scheme.output_step);
      tiles[i] = {(first + i) / part.tiles, pixel, std::min(left, part.scheme.outputs)};
    }
    return tiles;
  }

  // What a tap reads for one of a tile's outputs, or would read for later ones.
  const float* InputOf(const Work& work, const Tile& tile, int64_t output, int64_t tap) const {
    const WindowAxis& axis = work.part.axis();
    const int64_t source = axis.SourceOf(tile.pixel + output * work.part.scheme.output_step, tap);
    if (!axis.Contains(source)) return zeros_.data();
    return static_cast<const float*>(work.args.inputs[0]) +
           (tile.image * axis.input + source) * pixel_stride_;
  }

  // Fills the points, and the tables through which the products read.
  void TransformInput(const Work& work) const {
    const WinogradScheme& scheme = work.part.scheme;
    const int64_t count = std::ssize(work.tiles);
    const int64_t depth = std::ssize(scheme.chunks) * layout_.inputs;
    Block<float> points{Scratch<float>(work, points_), count * depth + kPointGap};
    const Block<const float*> rows{Scratch<const float*>(work, point_rows_), count};
    for (int64_t tile = 0; tile < count; ++tile) {
      for (int point = 0; point < kFloatPoints; ++point) rows[point][tile] = points[point];
      for (const int64_t tap : scheme.chunks) {
        const float* pixels[kFloatPoints];
        for (int i = 0; i < kFloatPoints; ++i) pixels[i] = InputOf(work, work.tiles[tile], i, tap);
        loops_.to_points(pixels, layout_.inputs, points);
        points.data += layout_.inputs;
      }
    }
    const float** direct = Scratch<const float*>(work, direct_rows_);
    for (const int64_t tap : scheme.direct_taps) {
      for (const Tile& tile : work.tiles) {
        for (int64_t i = 0; i < scheme.outputs; ++i) *direct++ = InputOf(work, tile, i, tap);
      }
    }
  }

  // [point][channel] of one tile.
  Block<float> SumsOf(const Work& work, int64_t tile) const {
    return {Scratch<float>(work, sums_) + tile * kPassChannels,
            std::ssize(work.tiles) * kPassChannels + kPointGap};
  }

  // Each point is a step, and the direct taps are one more.
  void Multiply(const Work& work) const {
    const WinogradScheme& scheme = work.part.scheme;
    const Tensor& weights = *work.part.weights;
    const int64_t count = std::ssize(work.tiles);
    const int64_t depth = std::ssize(scheme.chunks) * layout_.inputs;
    const int64_t panel = loops_.panel();
    const int steps = kFloatPoints + (scheme.direct_taps.empty() ? 0 : 1);
    const auto weights_of = [&, rows = weights.shape()[1] * layout_.inputs](int64_t channel,
                                                                            int step) {
      return weights.data<float>() + channel * rows + step * depth * panel;
    };
    const int64_t next_pass =
        work.channel + work.width < layout_.outputs ? work.channel + work.width : 0;
    for (int step = 0; step < steps; ++step) {
      FloatPanelProduct product;
      FloatSink sink{.bias = zeros_.data()};
      if (step < kFloatPoints) {
        product = {{Scratch<const float*>(work, point_rows_) + step * count}, count, 1, depth};
        sink.to = {SumsOf(work, 0)[step], kPassChannels};
      } else {
        const int64_t pixels = count * scheme.outputs;
        product = {{Scratch<const float*>(work, direct_rows_), pixels},
                   pixels,
                   std::ssize(scheme.direct_taps),
                   layout_.inputs};
        sink.to = {Scratch<float>(work, direct_sums_), kPassChannels};
      }
      for (product.column = 0; product.column < work.width; product.column += panel) {
        const int64_t channel = work.channel + product.column;
        product.width = std::min(panel, work.width - product.column);
        product.weights = weights_of(channel, step);
        product.upcoming = product.column + panel < work.width ? weights_of(channel + panel, step)
                           : step + 1 < steps                  ? weights_of(work.channel, step + 1)
                                                               : weights_of(next_pass, 0);
        loops_.multiply(product, sink);
      }
    }
  }

  PixelBlock OutputOf(const Work& work, const Tile& tile) const {
    const Phase::Placement& placement = work.part.phase.placements[2];
    return {tile.image * output_pixels_ + placement.first + tile.pixel * placement.step,
            work.part.scheme.output_step * placement.step,
            work.channel,
            {tile.outputs, work.width}};
  }

  void TransformOutput(const Work& work, int64_t index) const {
    const WinogradScheme& scheme = work.part.scheme;
    const PixelBlock block = OutputOf(work, work.tiles[index]);
    FloatPointSums sums{SumsOf(work, index), {}, scheme.outputs, block.extent};
    if (!scheme.direct_taps.empty()) {
      sums.direct = {Scratch<float>(work, direct_sums_) + index * scheme.outputs * kPassChannels,
                     kPassChannels};
    }
    float* const buffer = Scratch<float>(work, buffer_);
    const FloatSink sink = epilogue_.Begin(work.args, block, buffer);
    if (!loops_.from_points(sums, sink)) {
      sums.direct = Mend(work, index, sums.direct);
      loops_.from_points(sums, sink);
    }
    epilogue_.Finish(work.args, block, buffer);
  }

  // An infinity or a NaN spoils all outputs of a tile, also those that do not read it. For the
  // spoilt channels, this clears the points and returns direct sums that hold all taps.
  Block<const float> Mend(const Work& work, int64_t index, const Block<const float>& direct) const {
    const Tile& tile = work.tiles[index];
    const Block<float> points = SumsOf(work, index);
    const Block<float> mended{Scratch<float>(work, mended_), kPassChannels};
    std::fill_n(mended.data, kFloatPoints * kPassChannels, 0.0F);
    for (int64_t column = 0; column < work.width; ++column) {
      float size = 0;
      for (int point = 0; point < kFloatPoints; ++point) size += std::abs(points[point][column]);
      if (size < kLargestSafeSum) {
        for (int64_t i = 0; direct.data != nullptr && i < tile.outputs; ++i)
          mended[i][column] = direct[i][column];
        continue;
      }
      for (int point = 0; point < kFloatPoints; ++point) points[point][column] = 0;
      for (int64_t i = 0; i < tile.outputs; ++i)
        mended[i][column] = PlainSum(work, tile, i, work.channel + column);
    }
    return mended;
  }

  float PlainSum(const Work& work, const Tile& tile, int64_t output, int64_t channel) const {
    const std::vector<int64_t>& taps = work.part.phase.taps;
    float sum = 0;
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      const float* const pixel = InputOf(work, tile, output, tap);
      const float* const weights =
          plain_weights_.data<float>() + layout_.Index(0, channel, 0, taps[tap]);
      for (int64_t input = 0; input < layout_.inputs && !std::isnan(sum); ++input)
        sum += pixel[input] * weights[input * layout_.input_stride];
    }
    return sum;
  }

  const Target& target_;
  const FloatLoops& loops_;
  std::vector<Part> parts_;
  WeightLayout layout_;
  Tensor plain_weights_;
  int64_t images_;
  int64_t pixel_stride_;
  int64_t output_pixels_;  // Of one image.
  FloatEpilogue epilogue_;
  std::vector<float> zeros_;
  int64_t passes_;
  int64_t blocks_;
  double unit_nanoseconds_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer tiles_;
  ScratchLayout::Buffer points_;       // [point][tile][chunk][input]
  ScratchLayout::Buffer point_rows_;   // [point][tile]
  ScratchLayout::Buffer direct_rows_;  // [direct tap][tile][output]
  ScratchLayout::Buffer sums_;         // [point][tile][channel]
  ScratchLayout::Buffer direct_sums_;  // [tile][output][channel]
  ScratchLayout::Buffer mended_;
  ScratchLayout::Buffer buffer_;
};

bool IsOneDimensional(const ConvSpec& spec) {
  const std::array<WindowAxis, 3> axes = WindowAxes(spec);
  return axes[2].kernel > 1 &&
         std::all_of(axes.begin(), axes.end() - 1, [](const WindowAxis& axis) {
           return axis.kernel == 1 && axis.input == 1 && axis.output == 1 && axis.pad == 0;
         });
}

// It looks at one image, so that a result does not depend on the batch.
bool Gains(const Part& part, int64_t inputs, int64_t outputs) {
  const int64_t depth = std::ssize(part.scheme.chunks) * inputs;
  const int64_t cost = part.tiles * (part.scheme.ProductsPerTile() * inputs * outputs +
                                     kTransformCost * (depth + outputs));
  const int64_t direct = part.axis().output * part.axis().kernel * inputs * outputs;
  return part.tiles >= kLeastTiles && depth <= kMostDepth &&
         static_cast<double>(cost) <= kMostCost * static_cast<double>(direct);
}

}  // namespace

KernelOr MakeFloatWinograd(const ConvSpec& spec, const KernelContext& context) {
  if (!context.winograd || spec.groups > 1 || !IsOneDimensional(spec)) return nullptr;
  const Target* const target = FloatTargetFor(spec, context, spec.output_channels(), 0);
  if (target == nullptr) return nullptr;
  std::vector<Part> parts;
  for (Phase& phase : SplitIntoPhases(spec)) {
    WinogradScheme scheme = WinogradScheme::For(phase.axes[2]);
    const int64_t tiles = scheme.TileCount(phase.axes[2].output);
    parts.push_back({std::move(phase), std::move(scheme), tiles});
    if (!Gains(parts.back(), spec.input_channels(), spec.output_channels())) return nullptr;
  }
  if (parts.empty()) return nullptr;
  for (Part& part : parts) {
    const std::vector<int64_t>& taps = part.phase.taps;
    part.weights = context.weights->Get<Tensor>(
        spec.weights,
        absl::StrCat(target->KernelName("float points "), absl::StrJoin(taps, ","), " step ",
                     part.scheme.tap_step, DescribeWeights(spec)),
        [&] { return PackWinogradPanels(spec, part.scheme, taps, target->floats.panel()); });
  }
  return std::make_unique<FloatWinograd>(spec, *target, context.threads, std::move(parts));
}

}  // namespace octet::internal
