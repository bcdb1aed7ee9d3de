// Pooling is separable: each output row reduces input rows to one, then neighbouring pixels of it.
#include <algorithm>
#include <vector>

#include "kernels/glue/codec.h"
#include "kernels/glue/glue.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// Output coordinates [begin, end) along one axis, whose windows have the same number of taps.
struct Span {
  int64_t begin;
  int64_t end;
  int64_t first;    // The first input coordinate that `begin` reads.
  int64_t count;    // Taps inside the input.
  int64_t divisor;  // Taps that an average counts.
};

Span SpanAt(const PoolSpec& spec, int axis, int64_t output) {
  const Window& window = spec.window;
  const int64_t start = output * window.strides[axis] - window.pads_begin[axis];
  const auto taps_before = [&](int64_t limit) {
    return std::min(CeilDiv(std::max<int64_t>(limit - start, 0), window.dilations[axis]),
                    window.kernel[axis]);
  };
  const int64_t extent = spec.input.shape[2 + axis];
  const int64_t skipped = taps_before(0);
  const int64_t count = taps_before(extent) - skipped;
  const int64_t divisor = spec.kind == PoolSpec::kAverageWithPadding
                              ? taps_before(extent + window.pads_end[axis])
                              : count;
  return {output, output + 1, count == 0 ? 0 : start + skipped * window.dilations[axis], count,
          std::max<int64_t>(divisor, 1)};
}

// Joins neighbours whose windows are shifted copies of each other.
std::vector<Span> ColumnSpans(const PoolSpec& spec) {
  std::vector<Span> spans = {SpanAt(spec, 1, 0)};
  for (int64_t x = 1; x < spec.output.shape[3]; ++x) {
    const Span span = SpanAt(spec, 1, x);
    Span& last = spans.back();
    if (span.count == last.count && span.divisor == last.divisor &&
        span.first == last.first + (x - last.begin) * spec.window.strides[1]) {
      last.end = span.end;
    } else {
      spans.push_back(span);
    }
  }
  return spans;
}

// Sums the real values of the taps of either encoding.
void SumTaps(const RowOps& ops, const Codec& codec, const Block<const void>& from, Taps taps,
             const Block<float>& to, Extent extent) {
  if (codec.quantized()) {
    ops.sum_levels(from.As<const uint8_t>(), taps, codec.LevelsAt(), to, extent);
  } else {
    ops.sum_floats(from.As<const float>(), taps, 1, to, extent);
  }
}

class WindowPool : public GlueKernel {
 public:
  WindowPool(const PoolSpec& spec, const RowOps& ops, int threads)
      : GlueKernel(ops, spec.kind == PoolSpec::kMax ? "max_pool" : "average_pool"),
        spec_(spec),
        channels_(spec.input.shape[1]),
        input_stride_(spec.input.PixelStride()),
        output_stride_(spec.output.PixelStride()),
        input_row_{spec.input.shape[3], channels_},
        output_row_{spec.output.shape[3], channels_},
        columns_(ColumnSpans(spec)),
        input_(spec.input.quantization, Codec::kRead, ops),
        output_(spec.output.quantization, Codec::kWriteExactly, ops),
        same_encoding_(SameEncoding(spec.input, spec.output)),
        scratch_(threads),
        merged_(scratch_.Add<float>(input_row_.rows * channels_)),
        maxima_(scratch_.Add<float>(output_row_.rows * channels_)),
        values_(scratch_.Add<float>(output_row_.rows * channels_)) {}

  size_t scratch_bytes() const override { return scratch_.bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t height = spec_.output.shape[2];
    const Shape& kernel = spec_.window.kernel;
    const double taps = static_cast<double>(kernel[0]) * static_cast<double>(input_row_.rows) +
                        static_cast<double>(kernel[1]) * static_cast<double>(output_row_.rows);
    const bool on_bytes = input_.quantized() && spec_.kind == PoolSpec::kMax;
    const double cost = taps * static_cast<double>(channels_) * (on_bytes ? 0.015 : 0.05);
    ParallelFor(spec_.output.shape[0] * height, cost, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t row = begin; row < end; ++row) {
        const Span span = SpanAt(spec_, 0, row % height);
        const int64_t input_row = row / height * spec_.input.shape[2] + span.first;
        const Block<const void> from{
            input_.At(args.inputs[0], input_row * input_row_.rows * input_stride_), input_stride_};
        const Block<void> to{output_.At(args.outputs[0], row * output_row_.rows * output_stride_),
                             output_stride_};
        if (spec_.kind == PoolSpec::kMax) {
          MaxRow(args, thread, from, span, to);
        } else {
          AverageRow(args, thread, from, span, to);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  Taps VerticalTaps(const Span& span) const {
    const int64_t dilation = span.count > 1 ? spec_.window.dilations[0] : 0;
    return {span.count, dilation * input_row_.rows * input_stride_};
  }
  Taps HorizontalTaps(const Span& span) const {
    return {span.count, span.count > 1 ? spec_.window.dilations[1] * channels_ : 0};
  }
  int64_t WindowStride(const Span& span) const {
    return span.end - span.begin > 1 ? spec_.window.strides[1] * channels_ : 0;
  }
  // An input row, as one long line if it has no gaps and `uniform` channels.
  Extent InputExtent(bool uniform) const {
    return uniform && input_stride_ == channels_ ? Extent{1, input_row_.rows * channels_}
                                                 : input_row_;
  }

  void Max(const Block<const void>& from, Taps taps, const Block<void>& to, Extent extent) const {
    if (input_.quantized()) {
      ops_.max_levels(from.As<const uint8_t>(), taps, to.As<uint8_t>(), extent);
    } else {
      ops_.max_floats(from.As<const float>(), taps, to.As<float>(), extent);
    }
  }

  void MaxRow(const KernelArgs& args, int thread, const Block<const void>& from, const Span& rows,
              const Block<void>& to) const {
    void* const merged = scratch_.Get<void>(args, thread, merged_);
    Max(from, VerticalTaps(rows), {merged, channels_}, InputExtent(true));
    const Block<void> maxima =
        same_encoding_ ? to : Block<void>{scratch_.Get<void>(args, thread, maxima_), channels_};
    for (const Span& span : columns_) {
      Max({input_.At(merged, span.first * channels_), WindowStride(span)}, HorizontalTaps(span),
          {input_.At(maxima.data, span.begin * maxima.row_stride), maxima.row_stride},
          {span.end - span.begin, channels_});
    }
    if (same_encoding_) return;
    float* const values = scratch_.Get<float>(args, thread, values_);
    output_.Write(input_.Read(maxima, output_row_, values), to, output_row_);
  }

  void AverageRow(const KernelArgs& args, int thread, const Block<const void>& from,
                  const Span& rows, const Block<void>& to) const {
    const Block<float> merged{scratch_.Get<float>(args, thread, merged_), channels_};
    SumTaps(ops_, input_, from, VerticalTaps(rows), merged, InputExtent(input_.per_tensor()));
    const Block<float> means =
        output_.Stage(to, output_row_, scratch_.Get<float>(args, thread, values_));
    for (const Span& span : columns_) {
      const float divisor = static_cast<float>(rows.divisor) * static_cast<float>(span.divisor);
      ops_.sum_floats({merged[span.first], WindowStride(span)}, HorizontalTaps(span), 1 / divisor,
                      {means[span.begin], means.row_stride}, {span.end - span.begin, channels_});
    }
    output_.Write(means, to, output_row_);
  }

  PoolSpec spec_;
  int64_t channels_;
  int64_t input_stride_;
  int64_t output_stride_;
  Extent input_row_;
  Extent output_row_;
  std::vector<Span> columns_;
  Codec input_;
  Codec output_;
  bool same_encoding_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer merged_;
  ScratchLayout::Buffer maxima_;
  ScratchLayout::Buffer values_;
};

// Sums fixed runs of pixels in parallel, then those sums. A thread thus reads the pixels that it
// wrote before, and the order of additions does not depend on the number of threads.
class GlobalAverage : public GlueKernel {
 public:
  GlobalAverage(const PoolSpec& spec, const RowOps& ops)
      : GlueKernel(ops, "global_average"),
        images_(spec.input.shape[0]),
        channels_(spec.input.shape[1]),
        pixels_(Product(spec.input.shape, 2)),
        runs_(CeilDiv(pixels_, kRunPixels)),
        input_stride_(spec.input.PixelStride()),
        output_stride_(spec.output.PixelStride()),
        input_(spec.input.quantization, Codec::kRead, ops),
        output_(spec.output.quantization, Codec::kWriteExactly, ops) {}

  size_t scratch_bytes() const override {
    return images_ * (runs_ + 1) * channels_ * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const Block<float> sums{reinterpret_cast<float*>(args.scratch), channels_};
    const int64_t run_bytes = std::min(pixels_, kRunPixels) * channels_ * input_.element_size();
    const double cost = 0.025 * static_cast<double>(run_bytes);
    ParallelFor(images_ * runs_, cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t run = begin; run < end; ++run) {
        const int64_t first = run % runs_ * kRunPixels;
        const int64_t pixel = run / runs_ * pixels_ + first;
        SumTaps(ops_, input_, {input_.At(args.inputs[0], pixel * input_stride_)},
                {std::min(kRunPixels, pixels_ - first), input_stride_}, {sums[run]},
                {1, channels_});
      }
    });
    const Block<void> to{args.outputs[0], output_stride_};
    const Extent extent{images_, channels_};
    const Block<float> means = output_.Stage(to, extent, sums[images_ * runs_]);
    ops_.sum_floats({sums.data, runs_ * channels_}, {runs_, channels_},
                    1 / static_cast<float>(pixels_), means, extent);
    output_.Write(means, to, extent);
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kRunPixels = 64;

  int64_t images_;
  int64_t channels_;
  int64_t pixels_;
  int64_t runs_;
  int64_t input_stride_;
  int64_t output_stride_;
  Codec input_;
  Codec output_;
};

bool CoversImage(const PoolSpec& spec, int axis) {
  const Span span = SpanAt(spec, axis, 0);
  return spec.output.shape[2 + axis] == 1 && span.count == spec.input.shape[2 + axis] &&
         span.divisor == span.count;
}

}  // namespace

std::unique_ptr<Kernel> MakePool(const PoolSpec& spec, const RowOps& ops, int threads) {
  if (spec.kind != PoolSpec::kMax && CoversImage(spec, 0) && CoversImage(spec, 1))
    return std::make_unique<GlobalAverage>(spec, ops);
  return std::make_unique<WindowPool>(spec, ops, threads);
}

}  // namespace octet::internal
