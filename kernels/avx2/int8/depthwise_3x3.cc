// Interleaving the bytes of two pixels lets one vpmaddubsw apply two taps to 16 channels. The upper
// two kernel rows are paired column by column, and the third row's taps with each other:
//
//   a a b     The products marked a add up in 16 bits, and so do those marked b. One vpmaddwd
//   a a b     then widens and adds the two.
//   b b b
//
// A tile is four outputs, a dilation apart, so that they share their input columns.
#include "kernels/avx2/int8/depthwise_3x3.h"

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/avx2/int8/sinks.h"
#include "kernels/conv_layout.h"
#include "kernels/parallel.h"
#include "kernels/saturation.h"

namespace octet::internal {
namespace {

constexpr int kTaps = 9;
constexpr int kTilePixels = 4;
constexpr int kMaxColumns = 2 * kTilePixels + 1;
// Lines are worked on together, panel by panel, until they have this many pixels.
constexpr int64_t kStripPixels = 64;
constexpr double kNanosecondsPerPixel = 3;  // For one panel.

// The two taps of each vector of weights; -1 stands for a weight of zero.
constexpr int kTapPairs[][2] = {{0, 3}, {1, 4}, {2, 5}, {6, 7}, {8, -1}, {-1, 6}, {7, 8}};

struct alignas(32) PanelWeights {
  int8_t pairs[std::size(kTapPairs)][kPanel][2];
  int32_t sums[kPanel];
};

// Tiles that follow each other in a line, and need padding in the same columns.
struct Span {
  int64_t first_output;
  int64_t tiles;
};

// A span in a particular line.
struct TileRun {
  const uint8_t* pixels[3][kMaxColumns];  // What the first tile reads.
  int64_t first_output;                   // In the strip.
  int64_t tiles;
};

struct Filtering {
  const TileRun* runs;
  int64_t run_count;
  int64_t tile_bytes;  // From one tile's input to the next one's.
  int64_t dilation;
  int64_t channel;
  const PanelWeights* weights;
  const int32_t* initial;
};

OCTET_AVX2_BEGIN

// In assembly, since GCC would spend another instruction on the address.
OCTET_INLINE __m256d Broadcast16Bytes(const uint8_t* base, int64_t offset) {
  __m256d bytes;
  asm volatile("vbroadcastf128 (%1,%2), %0" : "=x"(bytes) : "r"(base), "r"(offset));
  return bytes;
}

OCTET_INLINE __m256i Interleave(const uint8_t* first, const uint8_t* second, int64_t offset) {
  const __m256i order = _mm256_setr_epi8(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15,  //
                                         0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
  const __m256d halves =
      _mm256_shuffle_pd(Broadcast16Bytes(first, offset), Broadcast16Bytes(second, offset), 0xc);
  return _mm256_shuffle_epi8(_mm256_castpd_si256(halves), order);
}

template <int kStride>
OCTET_INLINE void SumTile(const TileRun& run, int64_t offset, const PanelWeights& weights,
                          __m256i (&a)[kTilePixels], __m256i (&b)[kTilePixels]) {
  constexpr int kColumns = (kTilePixels - 1) * kStride + 3;
  const auto& pixels = run.pixels;
  const auto* const w = reinterpret_cast<const __m256i*>(weights.pairs);
  __m256i upper[kColumns];
  OCTET_STAGE(upper, i, Interleave(pixels[0][i], pixels[1][i], offset));
  OCTET_STAGE(a, i,
              _mm256_add_epi16(_mm256_maddubs_epi16(upper[i * kStride], w[0]),
                               _mm256_maddubs_epi16(upper[i * kStride + 1], w[1])));
  OCTET_STAGE(b, i, _mm256_maddubs_epi16(upper[i * kStride + 2], w[2]));
  __m256i lower[CeilDiv(kColumns, 2)];
  OCTET_STAGE(lower, i,
              Interleave(pixels[2][2 * i], pixels[2][std::min(2 * i + 1, kColumns - 1)], offset));
  OCTET_UNROLL
  for (int half = 0; half < 2; ++half) {
    // A window that starts in an odd column takes the last two vectors of weights.
    OCTET_STAGE(b, i,
                _mm256_add_epi16(b[i], _mm256_maddubs_epi16(lower[i * kStride / 2 + half],
                                                            w[3 + i * kStride % 2 * 2 + half])));
  }
}

template <int kStride, int kVectors, typename Destination>
void Filter(const Filtering& filtering, const Destination& destination) {
  const Filtering f = filtering;
  constexpr Lanes kOrder = kVectors == 2 ? Lanes::kUnpacked : Lanes::kInOrder;
  const SinkFor<Destination, kVectors, kOrder> sink(destination, f.initial);
  const __m256i ones = _mm256_set1_epi16(1);
  for (const TileRun* run = f.runs; run != f.runs + f.run_count; ++run) {
    const int64_t end = run->first_output + run->tiles * kTilePixels * f.dilation;
    int64_t offset = f.channel;
    for (int64_t pixel = run->first_output; pixel < end;
         pixel += kTilePixels * f.dilation, offset += f.tile_bytes) {
      __m256i a[kTilePixels];
      __m256i b[kTilePixels];
      SumTile<kStride>(*run, offset, *f.weights, a, b);
      __m256i tile[kTilePixels][kVectors];
      OCTET_UNROLL
      for (int i = 0; i < kTilePixels; ++i) {
        const __m256i low = _mm256_unpacklo_epi16(a[i], b[i]);
        const __m256i high = _mm256_unpackhi_epi16(a[i], b[i]);
        const __m256i both[] = {kVectors == 2 ? low : Rearrange<Lanes::kUnpacked>(low, high, 0),
                                high};
        OCTET_STAGE(tile[i], v, _mm256_madd_epi16(both[v], ones));
      }
      sink.Put(tile, pixel, f.dilation);
    }
  }
}

OCTET_AVX2_END

template <typename Destination>
void FilterPanel(int64_t stride, int channels, const Filtering& f, const Destination& to) {
  if (channels > kLanes) return stride == 1 ? Filter<1, 2>(f, to) : Filter<2, 2>(f, to);
  return stride == 1 ? Filter<1, 1>(f, to) : Filter<2, 1>(f, to);
}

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
    for (size_t i = 0; i < 2 * std::size(kTapPairs); ++i) {
      const int tap = kTapPairs[i / 2][i % 2];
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
  Depthwise3x3(const ConvSpec& spec, int threads,
               std::shared_ptr<const std::vector<PanelWeights>> weights)
      : y_(WindowAxes(spec)[1]),
        x_(WindowAxes(spec)[2]),
        epilogue_(spec),
        weights_(std::move(weights)),
        spans_(CoverLine(x_)),
        images_(spec.input.shape[0]),
        channels_(spec.groups),
        input_stride_(spec.input.PixelStride()),
        strip_lines_(CeilDiv(kStripPixels, x_.output)),
        threads_(threads),
        initial_(RoundUp(channels_, kPanel)),
        padding_(x_.input * input_stride_ + kPanel) {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      padding_[channel] = ZeroPointOrZero(spec.input.quantization, channel);
      initial_[channel] = -padding_[channel] * (*weights_)[channel / kPanel].sums[channel % kPanel];
    }
    for (int64_t x = 1; x < x_.input; ++x) {
      std::copy_n(padding_.begin(), channels_, padding_.begin() + x * input_stride_);
    }
  }

  std::string name() const override { return "avx2:depthwise_quads"; }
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
  int64_t sum_bytes() const { return strip_lines_ * x_.output * kPanel * sizeof(int32_t); }
  int64_t thread_bytes() const {
    return sum_bytes() + RoundUp(strip_lines_ * spans_.size() * sizeof(TileRun), 64);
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
        OCTET_UNROLL
        for (int row = 0; row < 3; ++row) {
          run.pixels[row][i] =
              x >= 0 && x < x_.input ? sources[row] + x * input_stride_ : padding_.data();
        }
      }
    }
  }

  void RunStrip(const KernelArgs& args, int64_t first_line, int64_t lines,
                std::byte* scratch) const {
    auto* const sums = reinterpret_cast<int32_t*>(scratch);
    auto* const runs = reinterpret_cast<TileRun*>(scratch + sum_bytes());
    for (int64_t i = 0; i < lines; ++i) {
      PlanLine(static_cast<const uint8_t*>(args.inputs[0]), first_line + i, i * x_.output,
               runs + i * spans_.size());
    }
    Filtering f{.runs = runs,
                .run_count = lines * std::ssize(spans_),
                .tile_bytes = kTilePixels * x_.dilation * x_.stride * input_stride_,
                .dilation = x_.dilation};
    OutputBlock block{.pixel = first_line * x_.output, .pixels = lines * x_.output};
    for (; block.channel < channels_; block.channel += kPanel) {
      block.channels = std::min<int64_t>(kPanel, channels_ - block.channel);
      f.channel = block.channel;
      f.weights = &(*weights_)[block.channel / kPanel];
      f.initial = &initial_[block.channel];
      if (epilogue_.Requantizes(block.channels)) {
        FilterPanel(x_.stride, block.channels, f, epilogue_.AsRequantization(args, block));
      } else {
        FilterPanel(x_.stride, block.channels, f, sums);
        epilogue_.Apply(args, block, sums);
      }
    }
  }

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
  std::vector<uint8_t> padding_;  // An input line of zero points.
};

}  // namespace

std::unique_ptr<Kernel> MakeDepthwise3x3(const ConvSpec& spec, const KernelContext& context) {
  const WindowAxis x = WindowAxes(spec)[2];
  if (spec.window.kernel != Shape{3, 3} || x.stride > 2 || x.output < kTilePixels * x.dilation) {
    return nullptr;
  }
  auto weights = context.weights->Get<std::vector<PanelWeights>>(
      spec.weights, "avx2 depthwise 3x3" + DescribeWeights(spec), [&] { return Pack(spec); });
  if (weights->empty()) return nullptr;
  return std::make_unique<Depthwise3x3>(spec, context.threads, std::move(weights));
}

}  // namespace octet::internal
