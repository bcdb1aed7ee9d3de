// The output is cut into tiles, and those into panels of channels. For each, the input is first
// spread into a plane of int16 pairs: an entry holds, for each channel, a pixel and the one that
// the next tap to the right reads. One vpmaddwd then applies two taps to eight channels.
#include "kernels/avx2/int8/depthwise.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/avx2/int8/sinks.h"
#include "kernels/conv_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// A plane has kPanel pairs in an entry, and so have the weights of two taps.
constexpr int64_t kEntryBytes = kPanel * 2 * sizeof(int16_t);
constexpr int64_t kMaxTileWidth = 40;
constexpr int64_t kMinTileHeight = 4;
constexpr int64_t kPlaneBytes = 20 << 10;
constexpr int64_t kMaxPlaneBytes = 8 << 20;
constexpr double kNanosecondsPerPair = 0.5;  // For one pixel and one panel.

// How the taps of a tile's outputs find their entries in its plane.
struct PlaneLayout {
  PlaneLayout(const WindowAxis& y_axis, const WindowAxis& x_axis)
      : y(y_axis),
        x(x_axis),
        pairs(CeilDiv(x.kernel, 2)),
        spacing(pairs == 1 ? x.stride : std::gcd(x.stride, 2 * x.dilation)),
        output_step(x.stride / spacing),
        pair_step(2 * x.dilation / spacing) {}

  int64_t Entries(int64_t width) const {
    return (width - 1) * output_step + (pairs - 1) * pair_step + 1;
  }
  int64_t Lines(int64_t height) const {
    return (height - 1) * y.stride + (y.kernel - 1) * y.dilation + 1;
  }

  WindowAxis y;
  WindowAxis x;
  int64_t pairs;        // Of taps in a kernel row.
  int64_t spacing;      // Input columns from one entry to the next.
  int64_t output_step;  // Entries from one output column to the next.
  int64_t pair_step;    // Entries from one pair of taps to the next.
};

struct Spreading {
  const uint8_t* image;    // At the panel's channels.
  const uint8_t* padding;  // Their zero points.
  int64_t pixel_stride;
  int64_t top;  // The input coordinates of the first entry.
  int64_t left;
  int64_t lines;
  int64_t entries;
  // The entries of a line that need no padding.
  int64_t inner_begin;
  int64_t inner_end;
};

struct Filtering {
  const uint8_t* plane;
  int64_t line_step;  // In bytes, from one output line to the next.
  int64_t pixel_step;
  const int64_t* offsets;  // Of each pair of taps.
  int64_t pairs;
  const uint8_t* weights;
  const int32_t* initial;
  int64_t height;
  int64_t width;
  int64_t sink_width;  // Pixels from one line to the next in the destination.
};

OCTET_AVX2_BEGIN

template <int kVectors>
OCTET_INLINE void StoreEntry(uint8_t* entry, const uint8_t* first, const uint8_t* second) {
  const __m256i spread =
      _mm256_setr_epi8(0, -1, 8, -1, 1, -1, 9, -1, 2, -1, 10, -1, 3, -1, 11, -1,  //
                       4, -1, 12, -1, 5, -1, 13, -1, 6, -1, 14, -1, 7, -1, 15, -1);
  OCTET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const __m256i both = _mm256_blend_epi32(Broadcast8Bytes(first + v * kLanes),
                                            Broadcast8Bytes(second + v * kLanes), 0xcc);
    StoreVector(entry + v * sizeof(__m256i), _mm256_shuffle_epi8(both, spread));
  }
}

OCTET_INLINE const uint8_t* PixelOrPadding(const Spreading& s, const uint8_t* line, int64_t column,
                                           int64_t width) {
  return column >= 0 && column < width ? line + column * s.pixel_stride : s.padding;
}

template <int kVectors>
void Spread(const PlaneLayout& layout, Spreading s, uint8_t* plane) {
  const WindowAxis x = layout.x;
  const int64_t spacing = layout.spacing;
  for (int64_t y = s.top; y < s.top + s.lines; ++y, plane += s.entries * kEntryBytes) {
    if (y < 0 || y >= layout.y.input) {
      for (int64_t i = 0; i < s.entries; ++i) {
        StoreEntry<kVectors>(plane + i * kEntryBytes, s.padding, s.padding);
      }
      continue;
    }
    const uint8_t* const line = s.image + y * x.input * s.pixel_stride;
    for (int64_t i = 0; i < s.entries; ++i) {
      if (i == s.inner_begin) {
        const uint8_t* pixel = line + (s.left + i * spacing) * s.pixel_stride;
        _Pragma("GCC unroll 2") for (; i < s.inner_end; ++i, pixel += spacing * s.pixel_stride) {
          StoreEntry<kVectors>(plane + i * kEntryBytes, pixel, pixel + x.dilation * s.pixel_stride);
        }
        if (i == s.entries) break;
      }
      const int64_t column = s.left + i * spacing;
      StoreEntry<kVectors>(plane + i * kEntryBytes, PixelOrPadding(s, line, column, x.input),
                           PixelOrPadding(s, line, column + x.dilation, x.input));
    }
  }
}

template <int kPixels, int kVectors, typename Sink>
OCTET_INLINE void FilterPixels(const Filtering& f, int64_t y, int64_t x, const Sink& sink) {
  const uint8_t* const entries = f.plane + y * f.line_step + x * f.pixel_step;
  __m256i tile[kPixels][kVectors];
  OCTET_UNROLL
  for (int i = 0; i < kPixels * kVectors; ++i) {
    tile[i / kVectors][i % kVectors] = LoadVector(f.initial + i % kVectors * kLanes);
  }
  int64_t pair = 0;
  do {
    const uint8_t* const first = entries + f.offsets[pair];
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const __m256i weights = LoadVector(f.weights + pair * kEntryBytes + v * sizeof(__m256i));
      __m256i products[kPixels];
      OCTET_STAGE(
          products, i,
          _mm256_madd_epi16(weights, LoadVector(first + i * f.pixel_step + v * sizeof(__m256i))));
      OCTET_UNROLL
      for (int i = 0; i < kPixels; ++i) Accumulate(tile[i][v], products[i]);
    }
  } while (++pair < f.pairs);
  sink.Put(tile, y * f.sink_width + x);
}

template <int kVectors, typename Destination>
void Filter(Filtering f, const Destination& destination) {
  const SinkFor<Destination, kVectors> sink(destination, nullptr);
  for (int64_t y = 0; y < f.height; ++y) {
    int64_t x = 0;
    for (; x + 4 <= f.width; x += 4) FilterPixels<4, kVectors>(f, y, x, sink);
    for (; x < f.width; ++x) FilterPixels<1, kVectors>(f, y, x, sink);
  }
}

OCTET_AVX2_END

struct DepthwiseWeights {
  std::vector<int32_t> sums;  // Of each channel's weights.
  Tensor pairs;               // int16 [panel][kernel row][pair][kPanel][2]
};

DepthwiseWeights Pack(const ConvSpec& spec, const PlaneLayout& layout) {
  const int64_t panels = CeilDiv(spec.groups, kPanel);
  DepthwiseWeights packed{
      std::vector<int32_t>(panels * kPanel),
      Tensor(DType::kInt16, {panels, layout.y.kernel, layout.pairs, kPanel, 2})};
  int64_t index = 0;
  for (int64_t channel = 0; channel < spec.groups; ++channel) {
    const int32_t zero_point = ZeroPointOrZero(spec.weight_quantization, channel);
    for (int64_t y = 0; y < layout.y.kernel; ++y) {
      for (int64_t x = 0; x < layout.x.kernel; ++x) {
        const int weight =
            WeightAt(spec.weights.data(), spec.weights.dtype(), index++) - zero_point;
        const int64_t pair = (channel / kPanel * layout.y.kernel + y) * layout.pairs + x / 2;
        packed.pairs.data<int16_t>()[(pair * kPanel + channel % kPanel) * 2 + x % 2] = weight;
        packed.sums[channel] += weight;
      }
    }
  }
  return packed;
}

class DepthwiseConv final : public Kernel {
 public:
  DepthwiseConv(const ConvSpec& spec, const KernelContext& context, const PlaneLayout& layout)
      : layout_(layout),
        epilogue_(spec),
        weights_(context.weights->Get<DepthwiseWeights>(spec.weights,
                                                        "avx2 depthwise" + DescribeWeights(spec),
                                                        [&] { return Pack(spec, layout); })),
        initial_(weights_->sums.size()),
        padding_(weights_->sums.size()),
        images_(spec.input.shape[0]),
        channels_(spec.groups),
        input_stride_(spec.input.PixelStride()),
        threads_(context.threads) {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      padding_[channel] = ZeroPointOrZero(spec.input.quantization, channel);
      initial_[channel] = -int64_t{padding_[channel]} * weights_->sums[channel];
    }
    const int64_t width = layout.x.output;
    tile_width_ = std::min(width, RoundUp(CeilDiv(width, CeilDiv(width, kMaxTileWidth)), 4));
    entries_ = layout.Entries(tile_width_);
    const int64_t spare_lines = kPlaneBytes / (entries_ * kEntryBytes) - layout.Lines(1);
    // A tile is at least as high as its window, or spreading would be most of the work.
    tile_height_ =
        std::min(layout.y.output, std::max({spare_lines / layout.y.stride + 1, kMinTileHeight,
                                            layout.Lines(1) / layout.y.stride}));
    for (int64_t y = 0; y < layout.y.kernel; ++y) {
      for (int64_t pair = 0; pair < layout.pairs; ++pair) {
        offsets_.push_back((y * layout.y.dilation * entries_ + pair * layout.pair_step) *
                           kEntryBytes);
      }
    }
  }

  std::string name() const override { return "avx2:depthwise_wide"; }
  size_t scratch_bytes() const override { return threads_ * thread_bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const double line_cost =
        kNanosecondsPerPair * (offsets_.size() + 4) * layout_.x.output * CeilDiv(channels_, kPanel);
    ParallelFor(images_ * layout_.y.output, line_cost, [&](int64_t begin, int64_t end, int thread) {
      while (begin < end) {
        const int64_t lines = std::min(end - begin, layout_.y.output - begin % layout_.y.output);
        const int64_t height = CeilDiv(lines, CeilDiv(lines, tile_height_));
        for (int64_t x = 0; x < layout_.x.output; x += tile_width_) {
          RunTile(args, begin, height, x, args.scratch + thread * thread_bytes());
        }
        begin += height;
      }
    });
    return absl::OkStatus();
  }

 private:
  int64_t plane_bytes() const { return layout_.Lines(tile_height_) * entries_ * kEntryBytes; }
  int64_t thread_bytes() const {
    return plane_bytes() + tile_height_ * tile_width_ * kPanel * sizeof(int32_t);
  }

  Spreading PlanSpreading(int64_t y, int64_t height, int64_t x) const {
    const WindowAxis& axis = layout_.x;
    Spreading s{.pixel_stride = input_stride_,
                .top = y * layout_.y.stride - layout_.y.pad,
                .left = x * axis.stride - axis.pad,
                .lines = layout_.Lines(height),
                .entries = entries_};
    const auto entries_before = [&](int64_t column) {
      return std::min(entries_, CeilDiv(std::max<int64_t>(column - s.left, 0), layout_.spacing));
    };
    s.inner_begin = entries_before(0);
    s.inner_end = entries_before(axis.input - axis.dilation);
    return s;
  }

  // `line` counts output lines through all images.
  void RunTile(const KernelArgs& args, int64_t line, int64_t height, int64_t x,
               std::byte* scratch) const {
    auto* const plane = reinterpret_cast<uint8_t*>(scratch);
    auto* const sums = reinterpret_cast<int32_t*>(scratch + plane_bytes());
    const uint8_t* const image =
        static_cast<const uint8_t*>(args.inputs[0]) +
        line / layout_.y.output * layout_.y.input * layout_.x.input * input_stride_;
    Spreading spreading = PlanSpreading(line % layout_.y.output, height, x);
    Filtering filtering{.plane = plane,
                        .line_step = layout_.y.stride * entries_ * kEntryBytes,
                        .pixel_step = layout_.output_step * kEntryBytes,
                        .offsets = offsets_.data(),
                        .pairs = std::ssize(offsets_),
                        .height = height,
                        .width = std::min(tile_width_, layout_.x.output - x)};
    for (int64_t channel = 0; channel < channels_; channel += kPanel) {
      const OutputBlock block{
          .pixel = line * layout_.x.output + x,
          .channel = channel,
          .channels = static_cast<int>(std::min<int64_t>(kPanel, channels_ - channel))};
      spreading.image = image + channel;
      spreading.padding = &padding_[channel];
      filtering.weights =
          weights_->pairs.data<uint8_t>() + channel / kPanel * offsets_.size() * kEntryBytes;
      filtering.initial = &initial_[channel];
      if (block.channels > kLanes) {
        RunPanel<2>(args, spreading, filtering, block, plane, sums);
      } else {
        RunPanel<1>(args, spreading, filtering, block, plane, sums);
      }
    }
  }

  template <int kVectors>
  void RunPanel(const KernelArgs& args, const Spreading& spreading, Filtering filtering,
                OutputBlock block, uint8_t* plane, int32_t* sums) const {
    Spread<kVectors>(layout_, spreading, plane);
    if (epilogue_.Requantizes(block.channels)) {
      filtering.sink_width = layout_.x.output;
      return Filter<kVectors>(filtering, epilogue_.AsRequantization(args, block));
    }
    filtering.sink_width = filtering.width;
    Filter<kVectors>(filtering, sums);
    const int64_t pixels = filtering.height * filtering.width;
    block.pixels = filtering.width == layout_.x.output ? pixels : filtering.width;
    for (int64_t done = 0; done < pixels; done += block.pixels, block.pixel += layout_.x.output) {
      epilogue_.Apply(args, block, sums + done * kPanel);
    }
  }

  PlaneLayout layout_;
  Epilogue epilogue_;
  std::shared_ptr<const DepthwiseWeights> weights_;
  std::vector<int32_t> initial_;
  std::vector<uint8_t> padding_;
  int64_t images_;
  int64_t channels_;
  int64_t input_stride_;
  int threads_;
  int64_t tile_width_;
  int64_t tile_height_;
  int64_t entries_;  // In a line of the plane.
  std::vector<int64_t> offsets_;
};

}  // namespace

std::unique_ptr<Kernel> MakeDepthwiseConv(const ConvSpec& spec, const KernelContext& context) {
  const std::array<WindowAxis, 3> axes = WindowAxes(spec);
  const PlaneLayout layout(axes[1], axes[2]);
  const double least_plane = static_cast<double>(layout.Lines(kMinTileHeight)) *
                             layout.Entries(kMaxTileWidth) * kEntryBytes;
  if (least_plane > kMaxPlaneBytes) return nullptr;
  return std::make_unique<DepthwiseConv>(spec, context, layout);
}

}  // namespace octet::internal
