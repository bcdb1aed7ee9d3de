// Depthwise convolution, one output row at a time.
#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/float/conv.h"
#include "kernels/float/epilogue.h"
#include "kernels/float/target.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"
#include "kernels/phases.h"

namespace octet::internal {
namespace {

// Whether neighbouring pixels share the loads of a kernel row. Otherwise each tap is a line.
bool Slides(const WindowAxis& x) {
  return x.dilation == 1 && (x.kernel == 3 || x.kernel == 5) && x.stride <= 2;
}

Tensor PackTapsFirst(const ConvSpec& spec, const std::vector<int64_t>& taps, const RowOps& ops) {
  Tensor packed = Tensor::Uninitialized(DType::kFloat32, {std::ssize(taps), spec.groups});
  for (size_t i = 0; i < taps.size(); ++i) {
    ops.move(sizeof(float), {spec.weights.data<float>() + taps[i], 0, WeightLayout(spec).taps},
             {packed.data<float>() + i * spec.groups}, {1, spec.groups});
  }
  return packed;
}

class PhaseRows {
 public:
  PhaseRows(const ConvSpec& spec, const Target& target, WeightCache& cache, Phase phase)
      : loops_(target.floats),
        phase_(std::move(phase)),
        y_(phase_.axes[1]),
        x_(phase_.axes[2]),
        channels_(spec.groups),
        input_stride_(spec.input.PixelStride()),
        lines_per_row_(Slides(x_) ? 1 : x_.kernel),
        line_length_(Slides(x_) ? (x_.output - 1) * x_.stride + x_.kernel : x_.output),
        loop_(loops_.choose_row_loop(Slides(x_) ? x_.kernel : 1, x_.stride, x_.output)),
        weights_(cache.Get<Tensor>(spec.weights,
                                   absl::StrCat("float depthwise ", absl::StrJoin(phase_.taps, ","),
                                                DescribeWeights(spec)),
                                   [&] { return PackTapsFirst(spec, phase_.taps, target.rows); })) {
  }

  int64_t height() const { return y_.output; }
  int64_t width() const { return x_.output; }
  int64_t table_size() const { return y_.kernel * lines_per_row_ * line_length_; }
  int64_t multiply_adds_per_row() const { return x_.output * weights_->size(); }

  PixelBlock BlockOf(int64_t image, int64_t row) const {
    return {.pixel = phase_.OutputPixel((image * y_.output + row) * x_.output),
            .pixel_step = phase_.placements[2].step,
            .extent = {x_.output, channels_}};
  }

  void Run(const float* input, int64_t image, int64_t row, const float* zeros,
           const float** pointers, const FloatSink& sink) const {
    const Block<const float*> table{pointers, line_length_};
    FloatRowProduct product{table, 0, weights_->data<float>(), {x_.output, channels_}};
    // Kernel rows in the padding are left out.
    for (int64_t tap_y = 0; tap_y < y_.kernel; ++tap_y) {
      const int64_t y = y_.SourceOf(row, tap_y);
      if (y < 0) product.weights += x_.kernel * channels_;
      if (!y_.Contains(y)) continue;
      const float* const pixels = input + (image * y_.input + y) * x_.input * input_stride_;
      for (int64_t tap_x = 0; tap_x < lines_per_row_; ++tap_x) {
        loops_.point_at_pixels({pixels, x_.input, input_stride_}, x_.SourceOf(0, tap_x),
                               Slides(x_) ? 1 : x_.stride, line_length_, zeros,
                               table[product.lines++]);
      }
    }
    loop_(product, sink);
  }

 private:
  const FloatLoops& loops_;
  Phase phase_;
  WindowAxis y_;
  WindowAxis x_;
  int64_t channels_;
  int64_t input_stride_;
  int64_t lines_per_row_;
  int64_t line_length_;
  FloatLoops::RowLoop loop_;
  std::shared_ptr<const Tensor> weights_;
};

class FloatDepthwise final : public Kernel {
 public:
  FloatDepthwise(const ConvSpec& spec, const Target& target, const KernelContext& context,
                 std::vector<Phase> phases)
      : target_(target),
        images_(spec.input.shape[0]),
        zeros_(spec.groups),
        epilogue_(spec, target, /*overshoots=*/false),
        scratch_(context.threads) {
    int64_t table_size = 0;
    for (Phase& phase : phases) {
      const PhaseRows& rows =
          phases_.emplace_back(spec, target, *context.weights, std::move(phase));
      table_size = std::max(table_size, rows.table_size());
      row_cost_ += 0.03 * static_cast<double>(rows.multiply_adds_per_row());
    }
    table_ = scratch_.Add<const float*>(table_size);
    buffer_ = scratch_.Add<float>(epilogue_.BufferFloats({phases_[0].width(), spec.groups}));
  }

  std::string name() const override { return target_.KernelName("float_depthwise"); }
  size_t scratch_bytes() const override { return scratch_.bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t height = phases_[0].height();  // No phase is larger.
    ParallelFor(images_ * height, row_cost_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t row = begin; row < end; ++row) {
        for (const PhaseRows& phase : phases_) {
          if (row % height < phase.height())
            RunRow(args, thread, phase, row / height, row % height);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  void RunRow(const KernelArgs& args, int thread, const PhaseRows& phase, int64_t image,
              int64_t row) const {
    const PixelBlock block = phase.BlockOf(image, row);
    float* const buffer = scratch_.Get<float>(args, thread, buffer_);
    phase.Run(static_cast<const float*>(args.inputs[0]), image, row, zeros_.data(),
              scratch_.Get<const float*>(args, thread, table_),
              epilogue_.Begin(args, block, buffer));
    epilogue_.Finish(args, block, buffer);
  }

  const Target& target_;
  int64_t images_;
  std::vector<float> zeros_;
  FloatEpilogue epilogue_;
  std::vector<PhaseRows> phases_;
  double row_cost_ = 0;
  ScratchLayout scratch_;
  ScratchLayout::Buffer table_;
  ScratchLayout::Buffer buffer_;
};

}  // namespace

KernelOr MakeFloatDepthwise(const ConvSpec& spec, const KernelContext& context) {
  if (!spec.is_depthwise() || spec.input.rank() > 4) return nullptr;
  const Target* const target = FloatTargetFor(spec, context, spec.groups, 16);
  if (target == nullptr || spec.groups < target->floats.lanes) return nullptr;
  std::vector<Phase> phases = SplitIntoPhases(spec);
  if (phases.empty()) return nullptr;
  return std::make_unique<FloatDepthwise>(spec, *target, context, std::move(phases));
}

}  // namespace octet::internal
