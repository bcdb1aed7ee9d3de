#include "kernels/glue/group_norm.h"

#include <algorithm>
#include <cmath>

#include "kernels/glue/codec.h"
#include "kernels/glue/glue.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// A piece of an image has its own mean and variance, taken in two passes while it is in the cache.
constexpr int64_t kPiecePixels = 32;
constexpr int64_t kBufferFloats = 4 << 10;
constexpr double kNanosecondsPerElement = 0.3;

class GroupNormKernel final : public GlueKernel {
 public:
  GroupNormKernel(GroupNormSpec spec, const RowOps& ops, int threads)
      : GlueKernel(ops, "group_norm"),
        spec_(std::move(spec)),
        output_(spec_.output.quantization, Codec::kWrite, ops),
        channels_(spec_.input.shape[1]),
        pixels_(Product(spec_.input.shape, 2)),
        pieces_(CeilDiv(pixels_, kPiecePixels)),
        input_stride_(spec_.input.PixelStride()),
        output_stride_(spec_.output.PixelStride()),
        own_(threads),
        buffer_(own_.Add<float>(std::max(kBufferFloats, channels_))) {}

  size_t scratch_bytes() const override {
    return own_.bytes() + 2 * channels_ * (sizeof(double) + (pieces_ + 1) * sizeof(float));
  }

  absl::Status Run(const KernelArgs& args) const override {
    // Two rows for the sums, two for each piece, and two for the image.
    const Block<double> sums{reinterpret_cast<double*>(args.scratch + own_.bytes()), channels_};
    const Block<float> moments{reinterpret_cast<float*>(sums[2]), channels_};
    const Block<float> whole{moments[2 * pieces_], channels_};
    const double cost = kNanosecondsPerElement * static_cast<double>(channels_);
    for (int64_t image = 0; image < spec_.input.shape[0]; ++image) {
      const Block<const float> from{
          static_cast<const float*>(args.inputs[0]) + image * pixels_ * input_stride_,
          input_stride_};
      ParallelFor(pieces_, cost * kPiecePixels, [&](int64_t begin, int64_t end, int thread) {
        for (int64_t piece = begin; piece < end; ++piece) {
          Measure({from[piece * kPiecePixels], input_stride_}, PixelsOf(piece),
                  {moments[2 * piece], channels_}, own_.Get<float>(args, thread, buffer_));
        }
      });
      SumPieces(moments, sums);
      for (int64_t group = 0; group < spec_.groups; ++group) Merge(sums, group, whole);
      ParallelFor(pixels_, cost, [&](int64_t begin, int64_t end, int thread) {
        void* const to = output_.At(args.outputs[0], (image * pixels_ + begin) * output_stride_);
        Apply({from[begin], input_stride_}, end - begin, whole, to,
              own_.Get<float>(args, thread, buffer_));
      });
    }
    return absl::OkStatus();
  }

 private:
  int64_t PixelsOf(int64_t piece) const {
    return std::min(kPiecePixels, pixels_ - piece * kPiecePixels);
  }

  // moments[0] gets each channel's mean, and moments[1] its variance.
  void Measure(const Block<const float>& from, int64_t pixels, const Block<float>& moments,
               float* buffer) const {
    constexpr int64_t kStrip = kBufferFloats / kPiecePixels;
    const float share = 1 / static_cast<float>(pixels);
    for (int64_t first = 0; first < channels_; first += kStrip) {
      const int64_t width = std::min(kStrip, channels_ - first);
      const Block<const float> strip{from.data + first, from.row_stride};
      const Block<float> mean{moments[0] + first};
      const Block<float> squares{buffer, width};
      ops_.sum_floats(strip, {pixels, from.row_stride}, share, mean, {1, width});
      ops_.combine(ElementwiseSpec::kSub, strip, mean, squares, {pixels, width});
      ops_.combine(ElementwiseSpec::kMul, squares, squares, squares, {1, pixels * width});
      ops_.sum_floats(squares, {pixels, width}, share, {moments[1] + first}, {1, width});
    }
  }

  // The same moments over all pieces. The first piece's mean keeps the squares small.
  void SumPieces(const Block<const float>& moments, const Block<double>& sums) const {
    double* const means = sums[0];
    double* const variances = sums[1];
    std::fill_n(means, 2 * channels_, 0.0);
    for (int64_t piece = 0; piece < pieces_; ++piece) {
      const double share = static_cast<double>(PixelsOf(piece)) / static_cast<double>(pixels_);
#pragma omp simd
      for (int64_t c = 0; c < channels_; ++c) {
        const double offset = double{moments[2 * piece][c]} - moments[0][c];
        means[c] += share * offset;
        variances[c] += share * (moments[2 * piece + 1][c] + offset * offset);
      }
    }
    for (int64_t c = 0; c < channels_; ++c) {
      variances[c] -= means[c] * means[c];
      means[c] += moments[0][c];
    }
  }

  // For the group's channels, whole[0] gets the mean and whole[1] the factor.
  void Merge(const Block<const double>& sums, int64_t group, const Block<float>& whole) const {
    const int64_t members = channels_ / spec_.groups;
    const int64_t first = group * members;
    const double share = 1 / static_cast<double>(members);
    double mean = 0;
    double variance = 0;
    for (int64_t c = first; c < first + members; ++c) mean += share * sums[0][c];
    for (int64_t c = first; c < first + members; ++c)
      variance += share * (sums[1][c] + (sums[0][c] - mean) * (sums[0][c] - mean));
    for (int64_t channel = first; channel < first + members; ++channel) {
      whole[0][channel] = static_cast<float>(mean);
      whole[1][channel] =
          static_cast<float>(spec_.scale[channel] / std::sqrt(variance + spec_.epsilon));
    }
  }

  void Apply(const Block<const float>& from, int64_t pixels, const Block<const float>& whole,
             void* output, float* buffer) const {
    const int64_t step = std::max<int64_t>(kBufferFloats / channels_, 1);
    for (int64_t pixel = 0; pixel < pixels; pixel += step) {
      const Extent extent{std::min(step, pixels - pixel), channels_};
      const Block<void> to{output_.At(output, pixel * output_stride_), output_stride_};
      const Block<float> values{buffer, channels_};
      const Block<float> result = output_.Stage(to, extent, buffer);
      const bool activates = spec_.activation.kind != Activation::kNone;
      ops_.combine(ElementwiseSpec::kSub, {from[pixel], from.row_stride}, {whole[0]}, values,
                   extent);
      ops_.combine(ElementwiseSpec::kMul, values, {whole[1]}, values, extent);
      ops_.combine(ElementwiseSpec::kAdd, values, {spec_.shift.data()}, activates ? values : result,
                   extent);
      if (activates) ops_.activate(spec_.activation, values, result, extent);
      output_.Write(result, to, extent);
    }
  }

  GroupNormSpec spec_;
  Codec output_;
  int64_t channels_;
  int64_t pixels_;  // Of one image.
  int64_t pieces_;
  int64_t input_stride_;
  int64_t output_stride_;
  ScratchLayout own_;
  ScratchLayout::Buffer buffer_;
};

}  // namespace

std::unique_ptr<Kernel> MakeGroupNorm(GroupNormSpec spec, const RowOps& ops, int threads) {
  return std::make_unique<GroupNormKernel>(std::move(spec), ops, threads);
}

}  // namespace octet::internal
