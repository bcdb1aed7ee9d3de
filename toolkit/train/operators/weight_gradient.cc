// The gradient of a convolution's weights. For each group it is the product of the output's
// gradient, [filters, pixels], and what the taps read, [pixels, taps x channels].
#include <algorithm>
#include <vector>

#include "kernels/glue/glue.h"
#include "kernels/parallel.h"
#include "kernels/products/block_product.h"
#include "toolkit/train/operators/conv_gradient.h"

namespace octet::internal {
namespace {

// Where each tap of each output pixel reads the input.
class TapSources {
 public:
  explicit TapSources(const ConvGradientSpec& spec)
      : positions_(Product(spec.window.output)),
        image_(Product(spec.input, 1)),
        offsets_(Product(spec.window.kernel) * positions_) {
    const Window& window = spec.window;
    for (int64_t i = 0; i < std::ssize(offsets_); ++i) {
      int64_t tap = i / positions_;
      int64_t position = i % positions_;
      int64_t stride = spec.input[1];
      for (int axis = window.rank() - 1; axis >= 0 && offsets_[i] >= 0; --axis) {
        const int64_t at = position % window.output[axis] * window.strides[axis] +
                           tap % window.kernel[axis] * window.dilations[axis] -
                           window.pads_begin[axis];
        offsets_[i] = at < 0 || at >= window.input[axis] ? -1 : offsets_[i] + at * stride;
        position /= window.output[axis];
        tap /= window.kernel[axis];
        stride *= window.input[axis];
      }
    }
  }

  // Calls `visit(i, channels)` for pixel `first + i`, with null in the padding.
  template <typename Visit>
  void ForEach(const float* input, int64_t tap, int64_t first, int64_t count,
               const Visit& visit) const {
    const int64_t* const offsets = &offsets_[tap * positions_];
    input += first / positions_ * image_;
    for (int64_t i = 0, position = first % positions_; i < count; ++i) {
      visit(i, offsets[position] < 0 ? nullptr : input + offsets[position]);
      if (++position < positions_) continue;
      position = 0;
      input += image_;
    }
  }

 private:
  int64_t positions_;
  int64_t image_;
  std::vector<int64_t> offsets_;
};

class WeightGradient : public GlueKernel {
 public:
  WeightGradient(const ConvGradientSpec& spec, const RowOps& ops, int threads)
      : GlueKernel(ops, "weight_gradient"),
        sources_(spec),
        groups_(spec.groups),
        filters_(spec.weights[0] / spec.groups),
        channels_(spec.weights[1]),
        taps_(Product(spec.window.kernel)),
        pixels_(spec.output[0] * Product(spec.window.output)),
        product_(ops, {filters_, taps_ * channels_}, pixels_, threads) {}

  size_t scratch_bytes() const override { return product_.scratch_bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    if (filters_ == 1 && channels_ == 1) {
      ParallelFor(CeilDiv(groups_, kDepthwiseRun) * taps_, 15.0 * static_cast<double>(pixels_),
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t i = begin; i < end; ++i)
                      RunDepthwise(args, i / taps_ * kDepthwiseRun, i % taps_);
                  });
      return absl::OkStatus();
    }
    const int64_t blocks = product_.block_count();
    ParallelFor(groups_ * blocks, product_.nanoseconds_per_block(),
                [&](int64_t begin, int64_t end, int thread) {
                  for (int64_t i = begin; i < end; ++i)
                    RunBlock(args, thread, i / blocks, product_.PlaceOf(i % blocks));
                });
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kDepthwiseRun = 64;  // Channels.

  static const float* Input(const KernelArgs& args, int index) {
    return static_cast<const float*>(args.inputs[index]);
  }

  void RunDepthwise(const KernelArgs& args, int64_t first, int64_t tap) const {
    const int64_t count = std::min(kDepthwiseRun, groups_ - first);
    float sums[kDepthwiseRun] = {};
    sources_.ForEach(Input(args, 0) + first, tap, 0, pixels_, [&](int64_t pixel, const float* x) {
      if (x == nullptr) return;
      const float* const dy = Input(args, 1) + pixel * groups_ + first;
#pragma omp simd
      for (int64_t c = 0; c < count; ++c) sums[c] += x[c] * dy[c];
    });
    for (int64_t c = 0; c < count; ++c)
      static_cast<float*>(args.outputs[0])[(first + c) * taps_ + tap] = sums[c];
  }

  // Calls `visit(column in the block, tap, channel, count)` for each tap's run of channels.
  template <typename Visit>
  void ForEachRun(const BlockProduct::Place& place, const Visit& visit) const {
    for (int64_t column = 0; column < place.extent.width;) {
      const int64_t channel = (place.column + column) % channels_;
      const int64_t count = std::min(channels_ - channel, place.extent.width - column);
      visit(column, (place.column + column) / channels_, channel, count);
      column += count;
    }
  }

  void RunBlock(const KernelArgs& args, int thread, int64_t group,
                const BlockProduct::Place& place) const {
    const auto copy_taps = [&](int64_t first, int64_t pixels, const Block<float>& to) {
      ForEachRun(place, [&](int64_t column, int64_t tap, int64_t channel, int64_t count) {
        sources_.ForEach(Input(args, 0) + group * channels_ + channel, tap, first, pixels,
                         [&](int64_t pixel, const float* x) {
                           x == nullptr ? std::fill_n(to[pixel] + column, count, 0.0F)
                                        : std::copy_n(x, count, to[pixel] + column);
                         });
      });
    };
    const Block<const float> sums = product_.Compute(
        args, thread, place, {Input(args, 1) + group * filters_, 1, groups_ * filters_}, copy_taps);
    float* const weights =
        static_cast<float*>(args.outputs[0]) + (group * filters_ + place.row) * channels_ * taps_;
    ForEachRun(place, [&](int64_t column, int64_t tap, int64_t channel, int64_t count) {
      ops_.move(sizeof(float), {sums.data + column, sums.row_stride},
                {weights + channel * taps_ + tap, channels_ * taps_, taps_},
                {place.extent.rows, count});
    });
  }

  TapSources sources_;
  int64_t groups_;
  int64_t filters_;   // Per group.
  int64_t channels_;  // Per group.
  int64_t taps_;
  int64_t pixels_;
  BlockProduct product_;
};

}  // namespace

std::unique_ptr<Kernel> MakeWeightGradient(const ConvGradientSpec& spec, const RowOps& ops,
                                           int threads) {
  return std::make_unique<WeightGradient>(spec, ops, threads);
}

}  // namespace octet::internal
