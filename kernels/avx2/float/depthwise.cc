// Depthwise convolution: a few neighbouring pixels at a time, through all their channels.
#include <algorithm>
#include <vector>

#include "kernels/avx2/float/conv.h"
#include "kernels/avx2/float/epilogue.h"
#include "kernels/avx2/float/pointers.h"
#include "kernels/avx2/rows/row_ops.h"
#include "kernels/conv_layout.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// One output row. Each of its `lines` has kTaps weights, and pixel x multiplies tap t of a line
// with pointers[line][x * kStride + t].
struct RowProduct {
  Block<const float* const> pointers;
  int64_t lines;
  const float* weights;  // [line][tap][channel]
  Extent extent;
};

OCTET_AVX2_BEGIN

// Needs kPixels pixels and a vector of channels: the last tile of each overlaps the one before.
template <int kTaps, int kStride, int kPixels>
[[gnu::flatten]] void ConvolveRow(const RowProduct& row, const FloatSink& sink) {
  const auto [pixels, channels] = row.extent;
  for (int64_t next_pixel = 0; next_pixel < pixels; next_pixel += kPixels) {
    const int64_t pixel = std::min(next_pixel, pixels - kPixels);
    for (int64_t next_channel = 0; next_channel < channels; next_channel += kFloatLanes) {
      const int64_t channel = std::min(next_channel, channels - kFloatLanes);
      FloatTile<kPixels, 1> tile;
      StartTile(tile, sink, channel);
      const float* weights = row.weights + channel;
      for (int64_t line = 0; line < row.lines; ++line) {
        __m256 taps[kTaps];
#pragma GCC unroll 8
        for (int t = 0; t < kTaps; ++t, weights += channels) taps[t] = LoadLanes(weights);
        const float* const* const columns = row.pointers[line] + pixel * kStride;
#pragma GCC unroll 32
        for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column) {
          const __m256 value = LoadLanes(columns[column] + channel);
#pragma GCC unroll 8
          for (int t = 0; t < kTaps; ++t) {
            const int x = (column - t) / kStride;
            if (column < t || (column - t) % kStride != 0 || x >= kPixels) continue;
            AddProduct(tile.sums[x][0], value, taps[t]);
          }
        }
      }
      StoreTile(tile, sink, pixel, channel);
    }
  }
}

OCTET_AVX2_END

using RowLoop = void (*)(const RowProduct&, const FloatSink&);

template <int kTaps, int kStride>
RowLoop ChooseTileWidth(int64_t pixels) {
  if (pixels < 4) return ConvolveRow<kTaps, kStride, 1>;
  if (pixels < 7) return ConvolveRow<kTaps, kStride, 4>;
  if (pixels == 9 || pixels == 10) return ConvolveRow<kTaps, kStride, 5>;
  return RoundUp(pixels, 7) < RoundUp(pixels, 8) ? ConvolveRow<kTaps, kStride, 7>
                                                 : ConvolveRow<kTaps, kStride, 8>;
}

// Whether neighbouring pixels share the loads of a kernel row. Otherwise each tap is a line.
bool Slides(const WindowAxis& x) {
  return x.dilation == 1 && (x.kernel == 3 || x.kernel == 5) && x.stride <= 2;
}

RowLoop ChooseLoop(const WindowAxis& x) {
  if (!Slides(x)) return ChooseTileWidth<1, 1>(x.output);
  if (x.kernel == 3)
    return x.stride == 1 ? ChooseTileWidth<3, 1>(x.output) : ChooseTileWidth<3, 2>(x.output);
  return x.stride == 1 ? ChooseTileWidth<5, 1>(x.output) : ChooseTileWidth<5, 2>(x.output);
}

Tensor PackTapsFirst(const ConvSpec& spec) {
  const int64_t taps = WeightLayout(spec).taps;
  Tensor packed = Tensor::Uninitialized(DType::kFloat32, {taps, spec.groups});
  Avx2RowOps().move(sizeof(float), {spec.weights.data(), 1, taps}, {packed.data(), spec.groups},
                    {taps, spec.groups});
  return packed;
}

class FloatDepthwise final : public Kernel {
 public:
  FloatDepthwise(const ConvSpec& spec, const KernelContext& context)
      : y_(WindowAxes(spec)[1]),
        x_(WindowAxes(spec)[2]),
        images_(spec.input.shape[0]),
        channels_(spec.groups),
        input_stride_(spec.input.PixelStride()),
        lines_per_row_(Slides(x_) ? 1 : x_.kernel),
        line_length_(Slides(x_) ? (x_.output - 1) * x_.stride + x_.kernel : x_.output),
        loop_(ChooseLoop(x_)),
        weights_(context.weights->Get<Tensor>(spec.weights,
                                              "float depthwise" + DescribeWeights(spec),
                                              [&] { return PackTapsFirst(spec); })),
        zeros_(channels_),
        epilogue_(spec, /*overshoots=*/false),
        scratch_(context.threads),
        table_(scratch_.Add<const float*>(y_.kernel * lines_per_row_ * line_length_)),
        buffer_(scratch_.Add<float>(epilogue_.BufferFloats({x_.output, channels_}))) {}

  std::string name() const override { return "avx2:float_depthwise"; }
  size_t scratch_bytes() const override { return scratch_.bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const double cost = 0.03 * static_cast<double>(x_.output * weights_->size());
    ParallelFor(images_ * y_.output, cost, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t row = begin; row < end; ++row) RunRow(args, thread, row);
    });
    return absl::OkStatus();
  }

 private:
  void RunRow(const KernelArgs& args, int thread, int64_t row) const {
    const Block<const float*> table{scratch_.Get<const float*>(args, thread, table_), line_length_};
    RowProduct product{table, 0, weights_->data<float>(), {x_.output, channels_}};
    const int64_t image = row / y_.output;
    // Kernel rows in the padding are left out.
    for (int64_t tap_y = 0; tap_y < y_.kernel; ++tap_y) {
      const int64_t y = (row - image * y_.output) * y_.stride - y_.pad + tap_y * y_.dilation;
      if (y < 0) product.weights += x_.kernel * channels_;
      if (y < 0 || y >= y_.input) continue;
      const float* const pixels = static_cast<const float*>(args.inputs[0]) +
                                  (image * y_.input + y) * x_.input * input_stride_;
      for (int64_t tap_x = 0; tap_x < lines_per_row_; ++tap_x) {
        PointAtPixels({pixels, x_.input, input_stride_}, tap_x * x_.dilation - x_.pad,
                      Slides(x_) ? 1 : x_.stride, line_length_, zeros_.data(),
                      table[product.lines++]);
      }
    }
    const PixelBlock block{.pixel = row * x_.output, .extent = product.extent};
    float* const buffer = scratch_.Get<float>(args, thread, buffer_);
    loop_(product, epilogue_.Begin(args, block, buffer));
    epilogue_.Finish(args, block, buffer);
  }

  WindowAxis y_;
  WindowAxis x_;
  int64_t images_;
  int64_t channels_;
  int64_t input_stride_;
  int64_t lines_per_row_;
  int64_t line_length_;
  RowLoop loop_;
  std::shared_ptr<const Tensor> weights_;
  std::vector<float> zeros_;
  FloatEpilogue epilogue_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer table_;
  ScratchLayout::Buffer buffer_;
};

}  // namespace

KernelOr MakeAvx2FloatDepthwise(const ConvSpec& spec, const KernelContext& context) {
  if (!SuitsAvx2Float(spec, context) || !spec.is_depthwise() || spec.transposed) return nullptr;
  if (spec.groups < kFloatLanes || spec.input.rank() > 4) return nullptr;
  return std::make_unique<FloatDepthwise>(spec, context);
}

}  // namespace octet::internal
