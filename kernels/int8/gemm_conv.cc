#include "kernels/int8/gemm_conv.h"

#include <algorithm>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/int8/dynamic_rows.h"
#include "kernels/int8/epilogue.h"
#include "kernels/int8/gemm_weights.h"
#include "kernels/int8/patches.h"
#include "kernels/int8/weight_panel.h"
#include "kernels/micro/streams.h"
#include "kernels/parallel.h"
#include "kernels/phases.h"
#include "kernels/resizable.h"

namespace octet::internal {
namespace {

constexpr int64_t kSmallBlockBytes = 10 << 10;
constexpr int64_t kMinBlockRows = 24;
constexpr int64_t kMaxBlockRows = 256;

constexpr double kNanosecondsPerStep = 1;  // For one row and one panel.
constexpr double kEpilogueSteps = 1.5;

struct Range {
  int64_t begin;
  int64_t end;
};

// What one run works on. The rows of a dynamic layer have been quantized by now.
struct Operands {
  const KernelArgs& args;
  const uint8_t* input;
  QuantizedRows dynamic;
};

// The product of one phase's patches and weights.
class PhaseProduct {
 public:
  PhaseProduct(const ConvSpec& spec, const Target& target, const KernelContext& context,
               Phase phase)
      : loops_(target.int8),
        cache_bytes_(target.cache_bytes),
        phase_(std::move(phase)),
        layout_(spec),
        input_stride_(spec.dynamic == ConvSpec::Dynamic::kNo ? spec.input.PixelStride()
                                                             : layout_.inputs),
        patches_(loops_, phase_.axes, layout_.inputs, input_stride_,
                 ZeroPointOrZero(spec.input.quantization, 0)),
        weights_(PackForGemm(spec, target, phase_.taps, *context.weights)),
        initial_(std::make_shared<std::vector<int32_t>>(
            InitialSums(weights_->sums, ZeroPointOrZero(spec.input.quantization, 0)))),
        rows_(spec.output.shape[0] * phase_.axes[0].output * phase_.axes[1].output *
              phase_.axes[2].output),
        panels_per_group_(CeilDiv(layout_.outputs, loops_.panel)),
        panels_(spec.groups * panels_per_group_),
        patch_stride_(patches_.AreInputPixels() ? 0 : RoundUp(patches_.bytes() + kRowSlack, 32)),
        wide_stride_(summation() == Summation::kWide ? RoundUp(patches_.bytes(), loops_.panel) * 2
                                                     : 0),
        block_rows_(ChooseBlockRows()),
        split_panels_(SplitsPanels(context.threads)) {}

  bool IsPointwise() const { return phase_.IsWhole() && patches_.AreInputPixels(); }
  // Only if it is pointwise.
  void SetRows(int64_t rows, int threads) {
    rows_ = rows;
    block_rows_ = ChooseBlockRows();
    split_panels_ = SplitsPanels(threads);
  }

  Summation summation() const { return weights_->summation; }

  size_t scratch_bytes_per_thread() const {
    return RoundUp(block_rows_ * (patch_stride_ + wide_stride_), 64);
  }

  void Run(const Operands& operands, const Epilogue& epilogue, std::byte* scratch) const {
    const double cost = kNanosecondsPerStep * (weights_->steps + kEpilogueSteps);
    const auto run = [&](Range rows, Range panels, int thread) {
      RunPart(operands, epilogue, rows, panels, scratch + thread * scratch_bytes_per_thread());
    };
    if (split_panels_) {
      ParallelFor(
          panels_, cost * std::max(rows_, tile_rows()),
          [&](int64_t begin, int64_t end, int thread) { run({0, rows_}, {begin, end}, thread); });
    } else {
      ParallelFor(CeilDiv(rows_, tile_rows()), cost * tile_rows() * panels_,
                  [&](int64_t begin, int64_t end, int thread) {
                    run({begin * tile_rows(), std::min(end * tile_rows(), rows_)}, {0, panels_},
                        thread);
                  });
    }
  }

 private:
  int64_t tile_rows() const { return loops_.tile_rows; }

  // Weights that stay in the L2 cache let a block of rows be small enough for L1. Larger ones pass
  // by once for each block, which is then as large as L2 allows.
  bool streams_weights() const { return weights_->panels.size() > cache_bytes_ * 3 / 8; }

  int64_t ChooseBlockRows() const {
    const int64_t row_bytes = weights_->steps * kStepRowBytes;
    const int64_t rows = streams_weights() ? cache_bytes_ / 2 / row_bytes
                                           : kSmallBlockBytes / (row_bytes + layout_.outputs);
    return RoundUp(std::min(rows_, std::clamp(rows, kMinBlockRows, kMaxBlockRows)), tile_rows());
  }

  // A thread that keeps to its rows reads what it wrote in the layer before, but all the weights.
  bool SplitsPanels(int threads) const {
    if (threads == 1 || panels_ < threads) return false;
    return rows_ < (streams_weights() ? 32 : 8) * threads;
  }

  void RunPart(const Operands& operands, const Epilogue& epilogue, Range rows, Range panels,
               std::byte* scratch) const {
    const int64_t total = rows.end - rows.begin;
    const int64_t even_rows = RoundUp(CeilDiv(total, CeilDiv(total, block_rows_)), tile_rows());
    const int64_t width = phase_.axes[2].output;
    for (int64_t first = rows.begin; first < rows.end;) {
      int64_t count = std::min(even_rows, rows.end - first);
      // Only within a line are the pixels of a phase evenly spaced.
      if (!phase_.IsWhole()) count = std::min(count, width - first % width);
      RunBlock(operands, epilogue, first, count, panels, scratch);
      first += count;
    }
  }

  // Points the product at one group's rows, after gathering and widening them if need be.
  void PrepareRows(const uint8_t* input, int64_t first, uint8_t* buffer, PanelProduct& p) const {
    if (patch_stride_ == 0) {
      p.rows = input + first * input_stride_;
      p.row_stride = input_stride_;
    } else {
      patches_.Gather(input, first, p.row_count, buffer, patch_stride_);
      p.rows = buffer;
      p.row_stride = patch_stride_;
    }
    if (wide_stride_ == 0) return;
    uint8_t* const wide = buffer + block_rows_ * patch_stride_;
    loops_.widen_rows(p.rows, p.row_stride, p.row_count, patches_.bytes(), wide, wide_stride_);
    p.rows = wide;
    p.row_stride = wide_stride_;
  }

  void RunBlock(const Operands& operands, const Epilogue& epilogue, int64_t first, int64_t count,
                Range panels, std::byte* scratch) const {
    PanelProduct product{.summation = summation(), .row_count = count, .steps = weights_->steps};
    OutputBlock block{.pixel = phase_.OutputPixel(first), .pixel_step = phase_.placements[2].step};
    for (int64_t group = panels.begin / panels_per_group_; group * panels_per_group_ < panels.end;
         ++group) {
      PrepareRows(operands.input + group * layout_.inputs, first,
                  reinterpret_cast<uint8_t*>(scratch), product);
      const int64_t begin = std::max(panels.begin, group * panels_per_group_);
      const int64_t end = std::min(panels.end, (group + 1) * panels_per_group_);
      // In place, since copying what was just written stalls.
      const auto describe = [&](int64_t panel, PanelStream& stream) {
        const int64_t channel = (panel - group * panels_per_group_) * loops_.panel;
        block.panel = panel;
        block.channel = group * layout_.outputs + channel;
        block.channels = std::min<int64_t>(loops_.panel, layout_.outputs - channel);
        stream.weights = weights_->Panel(panel);
        stream.initial = &(*initial_)[panel * loops_.panel];
        new (&stream.to) PanelOutput(epilogue.At(operands.args, block));
        if (const QuantizedRows& dynamic = operands.dynamic; dynamic.levels != nullptr) {
          stream.to.pixel_scales = dynamic.scales + block.pixel;
          stream.to.pixel_zero_points = dynamic.zero_points + block.pixel;
          stream.to.weight_sums = &weights_->sums[panel * loops_.panel];
        }
      };
      if (RepaysStreams(rows_, (end - begin) * weights_->panel_bytes)) {
        ForEachInStreams(begin, end, [&](std::span<const int64_t> turn) {
          PanelStream streams[kStreams];
          for (size_t s = 0; s < turn.size(); ++s) describe(turn[s], streams[s]);
          loops_.multiply_streams(product, {streams, turn.size()});
        });
        continue;
      }
      for (int64_t panel = begin; panel < end; ++panel) {
        PanelStream stream;
        describe(panel, stream);
        product.channels = stream.to.channels;
        product.weights = stream.weights;
        product.upcoming = weights_->Panel(panel + 1 < panels.end ? panel + 1 : panels.begin);
        product.initial = stream.initial;
        loops_.multiply(product, stream.to);
      }
    }
  }

  const Int8Loops& loops_;
  int64_t cache_bytes_;
  Phase phase_;
  WeightLayout layout_;
  int64_t input_stride_;
  Patches patches_;
  std::shared_ptr<const GemmWeights> weights_;
  std::shared_ptr<const std::vector<int32_t>> initial_;
  int64_t rows_;
  int64_t panels_per_group_;
  int64_t panels_;
  int64_t patch_stride_;  // 0 if the input serves as it is.
  int64_t wide_stride_;   // 0 unless the rows are widened.
  int64_t block_rows_;
  bool split_panels_;
};

class GemmConv final : public Kernel, public Resizable {
 public:
  GemmConv(const ConvSpec& spec, const Target& target, const KernelContext& context,
           std::vector<Phase> phases)
      : target_(target),
        threads_(context.threads),
        epilogue_(spec, target, {WeightLayout(spec).outputs, target.int8.panel}, *context.weights) {
    if (spec.dynamic != ConvSpec::Dynamic::kNo) dynamic_.emplace(spec, target);
    for (Phase& phase : phases) {
      const PhaseProduct& product = products_.emplace_back(spec, target, context, std::move(phase));
      product_bytes_ =
          std::max(product_bytes_, context.threads * product.scratch_bytes_per_thread());
      slowest_ = std::max(slowest_, product.summation());
    }
  }

  std::unique_ptr<Kernel> WithRows(int64_t rows) const override {
    if (products_.size() > 1 || !products_[0].IsPointwise()) return nullptr;
    auto copy = std::make_unique<GemmConv>(*this);
    copy->products_[0].SetRows(rows, threads_);
    copy->product_bytes_ = threads_ * copy->products_[0].scratch_bytes_per_thread();
    if (dynamic_) copy->dynamic_->set_rows(rows);
    return copy;
  }

  std::string name() const override {
    static constexpr const char* kNames[] = {"gemm_quads", "gemm_pairs", "gemm_dot", "gemm_wide"};
    return target_.KernelName(kNames[static_cast<int>(slowest_)]);
  }

  size_t scratch_bytes() const override {
    return product_bytes_ + (dynamic_ ? dynamic_->scratch_bytes() : 0);
  }

  absl::Status Run(const KernelArgs& args) const override {
    Operands operands{args, static_cast<const uint8_t*>(args.inputs[0]), {}};
    if (dynamic_) {
      operands.dynamic = dynamic_->Quantize(static_cast<const float*>(args.inputs[0]),
                                            args.scratch + product_bytes_);
      operands.input = operands.dynamic.levels;
    }
    for (const PhaseProduct& product : products_) product.Run(operands, epilogue_, args.scratch);
    return absl::OkStatus();
  }

 private:
  const Target& target_;
  int threads_;
  Epilogue epilogue_;
  std::optional<DynamicRows> dynamic_;
  std::vector<PhaseProduct> products_;
  size_t product_bytes_ = 0;
  Summation slowest_ = Summation::kQuads;
};

}  // namespace

std::unique_ptr<Kernel> MakeGemmConv(const ConvSpec& spec, const Target& target,
                                     const KernelContext& context) {
  std::vector<Phase> phases = SplitIntoPhases(spec);
  if (phases.empty()) return nullptr;
  return std::make_unique<GemmConv>(spec, target, context, std::move(phases));
}

}  // namespace octet::internal
