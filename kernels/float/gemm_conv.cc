// Convolutions as products of pixels and packed panels of weights.
#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/float/conv.h"
#include "kernels/float/epilogue.h"
#include "kernels/float/target.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/micro/streams.h"
#include "kernels/parallel.h"
#include "kernels/phases.h"

namespace octet::internal {
namespace {

constexpr int64_t kSmallBlockFloats = 4 << 10;
constexpr int64_t kMinBlockPixels = 48;
constexpr int64_t kMaxBlockPixels = 240;
constexpr int64_t kMaxBlockSteps = 1 << 20;  // Bounds the scratch memory of huge windows.

// The epilogue's passes run on this many channels at a time.
constexpr int64_t kPanelsPerPass = 8;

// With fewer channels than this, a whole kernel row is one segment.
constexpr int64_t kShortSegment = 16;

constexpr double kNanosecondsPerStep = 0.35;  // One pixel, one input and one panel.

// Whether a layer would fill too little of a vector with its outputs, and fills it with inputs.
bool IsNarrow(const ConvSpec& spec) {
  return spec.output_channels() < 4 && spec.input_channels() >= kShortSegment;
}

// [output][tap][input]
Tensor PackNarrow(const ConvSpec& spec, const std::vector<int64_t>& taps) {
  const WeightLayout layout(spec);
  Tensor packed =
      Tensor::Uninitialized(DType::kFloat32, {layout.outputs, std::ssize(taps), layout.inputs});
  float* to = packed.data<float>();
  for (int64_t output = 0; output < layout.outputs; ++output) {
    for (const int64_t tap : taps) {
      for (int64_t input = 0; input < layout.inputs; ++input)
        *to++ = spec.weights.data<float>()[layout.Index(0, output, input, tap)];
    }
  }
  return packed;
}

// [group][panel][tap][input][panel], with zeros for the outputs that a last panel lacks.
Tensor PackPanels(const ConvSpec& spec, const Target& target, const std::vector<int64_t>& taps) {
  const int64_t panel_width = target.floats.panel();
  const WeightLayout layout(spec);
  const int64_t panels = CeilDiv(layout.outputs, panel_width);
  const int64_t tap_floats = layout.inputs * panel_width;
  Tensor packed =
      Tensor::Uninitialized(DType::kFloat32, {spec.groups, panels, std::ssize(taps), tap_floats});
  float* to = packed.data<float>();
  for (int64_t panel = 0; panel < spec.groups * panels; ++panel) {
    const int64_t output = panel % panels * panel_width;
    const int64_t width = std::min(panel_width, layout.outputs - output);
    for (const int64_t tap : taps) {
      if (width < panel_width) std::fill_n(to, tap_floats, 0.0F);
      const float* from = spec.weights.data<float>() + layout.Index(panel / panels, output, 0, tap);
      target.rows.move(sizeof(float), {from, layout.input_stride, layout.output_stride},
                       {to, panel_width}, {layout.inputs, width});
      to += tap_floats;
    }
  }
  return packed;
}

// Finds the windows of one phase's pixels in the input.
class Windows {
 public:
  Windows(const FloatLoops& loops, const std::array<WindowAxis, 3>& axes, int64_t channels,
          int64_t pixel_stride)
      : loops_(loops),
        axes_(axes),
        channels_(channels),
        pixel_stride_(pixel_stride),
        taps_per_segment_(channels < kShortSegment && pixel_stride == channels &&
                                  axes[2].dilation == 1
                              ? axes[2].kernel
                              : 1),
        zeros_(depth()) {
    const auto is_identity = [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
    };
    pointwise_ = std::ranges::all_of(axes, is_identity);
  }

  int64_t depth() const { return taps_per_segment_ * channels_; }
  int64_t segments() const {
    return axes_[0].kernel * axes_[1].kernel * axes_[2].kernel / taps_per_segment_;
  }
  int64_t EdgeFloats(int64_t pixels) const {
    return taps_per_segment_ > 1 ? pixels * segments() * depth() : 0;
  }

  // Fills table[segment][pixel]. Segments that are partly padding are put together in `edges`.
  void Point(const float* input, int64_t first, int64_t count, Block<const float*> table,
             float* edges) const {
    if (pointwise_)
      return loops_.point_at_pixels({input, first + count, pixel_stride_}, first, 1, count, nullptr,
                                    table.data);
    const auto& [z, y, x] = axes_;
    int64_t column = first % x.output;
    for (int64_t line = first / x.output; count > 0; ++line, column = 0) {
      const int64_t pixels = std::min(x.output - column, count);
      const int64_t plane = line / y.output;
      const int64_t image = plane / z.output;
      Block<const float*> rest = table;
      for (int64_t tap_z = 0; tap_z < z.kernel; ++tap_z) {
        const int64_t at_z = (plane - image * z.output) * z.stride - z.pad + tap_z * z.dilation;
        for (int64_t tap_y = 0; tap_y < y.kernel; ++tap_y) {
          const int64_t at_y = (line - plane * y.output) * y.stride - y.pad + tap_y * y.dilation;
          const float* source = nullptr;
          if (at_z >= 0 && at_z < z.input && at_y >= 0 && at_y < y.input)
            source = input + ((image * z.input + at_z) * y.input + at_y) * x.input * pixel_stride_;
          PointAtKernelRow(source, column, pixels, rest, edges);
        }
      }
      table.data += pixels;
      count -= pixels;
    }
  }

 private:
  // Advances `table` and `edges` past what it has used.
  void PointAtKernelRow(const float* line, int64_t column, int64_t pixels,
                        Block<const float*>& table, float*& edges) const {
    const WindowAxis& x = axes_[2];
    const int64_t start = column * x.stride - x.pad;
    for (int64_t tap = 0; tap < x.kernel; tap += taps_per_segment_, table.data = table[1]) {
      loops_.point_at_pixels({line, x.input - taps_per_segment_ + 1, pixel_stride_},
                             start + tap * x.dilation, x.stride, pixels, zeros_.data(), table.data);
      if (taps_per_segment_ == 1 || line == nullptr) continue;
      const auto assemble = [&](int64_t pixel) {
        if (table.data[pixel] != zeros_.data()) return false;
        const int64_t left = (start + pixel * x.stride) * channels_;
        for (int64_t i = 0; i < depth(); ++i)
          edges[i] = left + i >= 0 && left + i < x.input * channels_ ? line[left + i] : 0;
        table.data[pixel] = std::exchange(edges, edges + depth());
        return true;
      };
      for (int64_t pixel = 0; pixel < pixels && assemble(pixel);) ++pixel;
      for (int64_t pixel = pixels - 1; pixel >= 0 && assemble(pixel);) --pixel;
    }
  }

  const FloatLoops& loops_;
  std::array<WindowAxis, 3> axes_;
  int64_t channels_;
  int64_t pixel_stride_;
  int64_t taps_per_segment_;
  std::vector<float> zeros_;
  bool pointwise_;
};

class PhaseKernel {
 public:
  PhaseKernel(const ConvSpec& spec, const Target& target, const KernelContext& context, Phase phase,
              const FloatEpilogue& epilogue, const Tensor& panels)
      : loops_(target.floats),
        cache_floats_(target.cache_bytes / sizeof(float)),
        phase_(std::move(phase)),
        epilogue_(epilogue),
        layout_(spec),
        narrow_(!panels.defined() && IsNarrow(spec)),
        windows_(loops_, phase_.axes, layout_.inputs, spec.input.PixelStride()),
        weights_(panels.defined()
                     ? std::make_shared<const Tensor>(panels)
                     : context.weights->Get<Tensor>(
                           spec.weights,
                           absl::StrCat(target.KernelName("float panels "),
                                        absl::StrJoin(phase_.taps, ","), DescribeWeights(spec)),
                           [&] {
                             return narrow_ ? PackNarrow(spec, phase_.taps)
                                            : PackPanels(spec, target, phase_.taps);
                           })),
        pixels_(spec.output.shape[0] * phase_.axes[0].output * phase_.axes[1].output *
                phase_.axes[2].output),
        panels_per_group_(CeilDiv(layout_.outputs, loops_.panel())),
        panels_(spec.groups * panels_per_group_),
        steps_(windows_.segments() * windows_.depth()),
        block_pixels_(ChooseBlockPixels()),
        splits_panels_(SplitsPanels(context.threads)),
        scratch_(context.threads),
        table_(scratch_.Add<const float*>(windows_.segments() * block_pixels_)),
        edges_(scratch_.Add<float>(windows_.EdgeFloats(block_pixels_))),
        buffer_(scratch_.Add<float>(
            epilogue.BufferFloats({block_pixels_, kPanelsPerPass * loops_.panel()}))) {}

  size_t scratch_bytes() const { return scratch_.bytes(); }

  // Weights that stay in the L2 cache let a block's input be small enough for L1. Larger ones pass
  // by once for each block, which is then as large as L2 allows.
  bool streams_weights() const { return weights_->size() > cache_floats_ / 4; }
  int64_t lines() const { return pixels_ / phase_.axes[2].output; }
  double nanoseconds() const {
    return kNanosecondsPerStep * static_cast<double>(steps_ + 4) *
           static_cast<double>(pixels_ * panels_);
  }

  // One line, if there is such a line, on this thread and at the start of the scratch memory.
  void RunLine(const KernelArgs& args, int64_t line) const {
    const int64_t width = phase_.axes[2].output;
    if (line < lines()) RunPart({args, 0, 0, panels_}, line * width, (line + 1) * width);
  }

  void Run(const KernelArgs& args) const {
    const double cost = nanoseconds() / static_cast<double>(pixels_ * panels_);
    if (splits_panels_) {
      ParallelFor(panels_, cost * static_cast<double>(std::max<int64_t>(pixels_, loops_.tile_rows)),
                  [&](int64_t begin, int64_t end, int thread) {
                    RunPart({args, thread, begin, end}, 0, pixels_);
                  });
    } else {
      ParallelFor(pixels_, cost * static_cast<double>(panels_),
                  [&](int64_t begin, int64_t end, int thread) {
                    RunPart({args, thread, 0, panels_}, begin, end);
                  });
    }
  }

 private:
  // A thread and its panels.
  struct Share {
    const KernelArgs& args;
    int thread;
    int64_t first_panel;
    int64_t end_panel;
  };

  int64_t ChooseBlockPixels() const {
    const int64_t floats = streams_weights() ? cache_floats_ * 3 / 8 : kSmallBlockFloats;
    const int64_t pixels = std::clamp(floats / layout_.inputs, kMinBlockPixels, kMaxBlockPixels);
    const int64_t affordable = std::min(pixels, CeilDiv(kMaxBlockSteps, steps_));
    return std::min(RoundUp(affordable, loops_.tile_rows), pixels_);
  }

  // Each thread reads either all the weights or all the input, whichever is smaller.
  bool SplitsPanels(int threads) const {
    const bool even = panels_ % threads == 0 || panels_ >= 8 * threads;
    return pixels_ < loops_.tile_rows * threads ||
           (even && streams_weights() && weights_->size() > 2 * pixels_ * layout_.inputs);
  }

  void RunPart(const Share& share, int64_t begin, int64_t end) const {
    const int64_t blocks = CeilDiv(end - begin, block_pixels_);
    const int64_t even =
        std::min(RoundUp(CeilDiv(end - begin, blocks), loops_.tile_rows), block_pixels_);
    const int64_t width = phase_.axes[2].output;
    while (begin < end) {
      int64_t count = std::min(even, end - begin);
      // Only within a line are the pixels of a phase evenly spaced.
      if (!phase_.IsWhole()) count = std::min(count, width - begin % width);
      for (int64_t group = share.first_panel / panels_per_group_;
           group * panels_per_group_ < share.end_panel; ++group) {
        RunBlock(share, group, begin, count);
      }
      begin += count;
    }
  }

  const float* Panel(int64_t panel) const {
    return weights_->data<float>() + panel * steps_ * loops_.panel();
  }

  void RunBlock(const Share& share, int64_t group, int64_t first_pixel, int64_t pixels) const {
    const KernelArgs& args = share.args;
    const Block<const float*> table{scratch_.Get<const float*>(args, share.thread, table_), pixels};
    float* const buffer = scratch_.Get<float>(args, share.thread, buffer_);
    windows_.Point(static_cast<const float*>(args.inputs[0]) + group * layout_.inputs, first_pixel,
                   pixels, table, scratch_.Get<float>(args, share.thread, edges_));

    FloatPanelProduct product{table, pixels, windows_.segments(), windows_.depth()};
    const int64_t base = group * panels_per_group_;
    const int64_t end = std::min(share.end_panel, base + panels_per_group_);
    const auto block_at = [&](int64_t panel, int64_t width) {
      return PixelBlock{phase_.OutputPixel(first_pixel),
                        phase_.placements[2].step,
                        group * layout_.outputs + (panel - base) * loops_.panel(),
                        {pixels, width}};
    };
    int64_t panel = std::max(share.first_panel, base);
    const int64_t whole_end = std::min(end, base + layout_.outputs / loops_.panel());
    if (RepaysStreams(pixels_,
                      (whole_end - panel) * steps_ * loops_.panel() * int64_t{sizeof(float)})) {
      const int64_t floats = epilogue_.BufferFloats({pixels, loops_.panel()});
      ForEachInStreams(panel, whole_end, [&](std::span<const int64_t> turn) {
        FloatStream streams[kStreams];
        for (size_t s = 0; s < turn.size(); ++s) {
          streams[s] = {Panel(turn[s]), epilogue_.Begin(args, block_at(turn[s], loops_.panel()),
                                                        buffer + s * floats)};
        }
        loops_.multiply_streams(product, {streams, turn.size()});
        for (size_t s = 0; s < turn.size(); ++s)
          epilogue_.Finish(args, block_at(turn[s], loops_.panel()), buffer + s * floats);
      });
      panel = whole_end;
    }
    while (panel < end) {
      const int64_t output = (panel - base) * loops_.panel();
      const int64_t width = std::min(std::min(end - panel, kPanelsPerPass) * loops_.panel(),
                                     layout_.outputs - output);
      const PixelBlock block = block_at(panel, width);
      const FloatSink sink = epilogue_.Begin(args, block, buffer);
      for (product.column = 0; product.column < width; product.column += product.width) {
        const int64_t left = width - product.column;
        product.width = left <= loops_.panel() + loops_.lanes ? left : loops_.panel();
        product.weights = Panel(panel);
        panel += CeilDiv(product.width, loops_.panel());
        product.upcoming = Panel(panel < share.end_panel ? panel : share.first_panel);
        (narrow_ ? loops_.multiply_narrow : loops_.multiply)(product, sink);
      }
      epilogue_.Finish(args, block, buffer);
    }
  }

  const FloatLoops& loops_;
  int64_t cache_floats_;
  Phase phase_;
  const FloatEpilogue& epilogue_;
  WeightLayout layout_;
  bool narrow_;
  Windows windows_;
  std::shared_ptr<const Tensor> weights_;
  int64_t pixels_;
  int64_t panels_per_group_;
  int64_t panels_;
  int64_t steps_;
  int64_t block_pixels_;
  bool splits_panels_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer table_;
  ScratchLayout::Buffer edges_;
  ScratchLayout::Buffer buffer_;
};

class FloatGemmConv final : public Kernel {
 public:
  FloatGemmConv(const ConvSpec& spec, const Target& target, const KernelContext& context,
                std::vector<Phase> phases, const Tensor& panels = {})
      : target_(target),
        threads_(context.threads),
        narrow_(!panels.defined() && IsNarrow(spec)),
        epilogue_(spec, target, !narrow_ && WeightLayout(spec).outputs % target.floats.lanes != 0) {
    for (Phase& phase : phases) {
      const PhaseKernel& added =
          phases_.emplace_back(spec, target, context, std::move(phase), epilogue_, panels);
      scratch_bytes_ = std::max(scratch_bytes_, added.scratch_bytes());
    }
  }

  std::string name() const override {
    return target_.KernelName(narrow_ ? "float_narrow" : "float_gemm");
  }
  size_t scratch_bytes() const override { return scratch_bytes_; }

  absl::Status Run(const KernelArgs& args) const override {
    if (phases_.size() > 1 && !phases_[0].streams_weights()) {
      RunLineByLine(args);
    } else {
      for (const PhaseKernel& phase : phases_) phase.Run(args);
    }
    return absl::OkStatus();
  }

 private:
  // The phases of a line read the same input, and write into the same cache lines.
  void RunLineByLine(const KernelArgs& args) const {
    const int64_t lines = phases_[0].lines();  // No phase has more.
    const double cost =
        phases_[0].nanoseconds() * static_cast<double>(phases_.size()) / static_cast<double>(lines);
    ParallelFor(lines, cost, [&](int64_t begin, int64_t end, int thread) {
      const KernelArgs own{args.inputs, args.outputs,
                           args.scratch + thread * (scratch_bytes_ / threads_)};
      for (int64_t line = begin; line < end; ++line) {
        for (const PhaseKernel& phase : phases_) phase.RunLine(own, line);
      }
    });
  }

  const Target& target_;
  int threads_;
  bool narrow_;
  FloatEpilogue epilogue_;
  std::vector<PhaseKernel> phases_;
  size_t scratch_bytes_ = 0;
};

}  // namespace

KernelOr MakeFloatGemm(const ConvSpec& spec, const KernelContext& context) {
  const int64_t outputs = WeightLayout(spec).outputs;
  const Target* const target = FloatTargetFor(spec, context, outputs, 9);
  if (target == nullptr || (spec.groups > 1 && outputs < 4)) return nullptr;
  std::vector<Phase> phases = SplitIntoPhases(spec);
  if (phases.empty()) return nullptr;
  return std::make_unique<FloatGemmConv>(spec, *target, context, std::move(phases));
}

KernelOr MakeFloatGemmOnPanels(const ConvSpec& spec, const Tensor& panels,
                               const KernelContext& context) {
  const Target* const target = TargetOf(context.isa);
  if (target == nullptr || target->floats.panel() != panels.shape()[2]) return nullptr;
  return std::make_unique<FloatGemmConv>(spec, *target, context, SplitIntoPhases(spec), panels);
}

}  // namespace octet::internal
