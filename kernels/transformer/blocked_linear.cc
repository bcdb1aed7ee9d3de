#include "kernels/transformer/blocked_linear.h"

#include <algorithm>

#include "absl/container/fixed_array.h"
#include "kernels/micro/streams.h"
#include "kernels/parallel.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

constexpr int64_t kSmallestGroup = 8;

class BlockedLinear : public Kernel {
 public:
  BlockedLinear(const BlockedLinearSpec& spec, const KernelContext& context)
      : loops_(*TransformerLoopsOf(context.isa)),
        products_(spec.round_input ? loops_.rounded : loops_.exact),
        rows_(spec.rows),
        threads_(context.threads) {
    for (const std::shared_ptr<const BlockedPanels>& weights : spec.layers) {
      layers_.push_back({weights, panels_});
      panels_ += weights->bytes.shape()[0];
    }
    row_bytes_ = layout().blocks() * products_.block_bytes(layout().bits);
    // The prepared rows stay in the second-level cache while all panels pass.
    const int64_t passes = CeilDiv(rows_ * row_bytes_, loops_.cache_bytes / 2);
    rows_per_pass_ = RoundUp(CeilDiv(rows_, passes), products_.tile_rows);
    prepared_bytes_ = RoundUp(rows_per_pass_ * row_bytes_, 64);
    unpacked_bytes_ = loops_.panel * UnpackedColumnBytes(layout());
    const auto has_same_headers = [&](const Layer& layer) {
      return layer.weights->layout.header_bytes() == layout().header_bytes();
    };
    streams_ = rows_ <= kMostStreamedRows && products_.multiply_streams != nullptr &&
               std::ranges::all_of(layers_, has_same_headers);
  }

  std::string name() const override {
    return absl::StrCat(loops_.rows->name, ":blocked", layout().bits,
                        &products_ == &loops_.exact ? "_float" : "");
  }

  size_t scratch_bytes() const override { return prepared_bytes_ + threads_ * unpacked_bytes_; }

  absl::Status Run(const KernelArgs& args) const override {
    for (int64_t first = 0; first < rows_; first += rows_per_pass_) {
      const int64_t rows = std::min(rows_per_pass_, rows_ - first);
      Prepare(args, first, rows);
      const double cost = static_cast<double>(loops_.panel * layout().depth * (rows + 3)) / 120;
      ParallelFor(panels_, cost, [&](int64_t begin, int64_t end, int thread) {
        Multiply(args, thread, first, rows, begin, end);
      });
    }
    return absl::OkStatus();
  }

 private:
  struct Layer {
    std::shared_ptr<const BlockedPanels> weights;  // Keeps its entry in the WeightCache.
    int64_t first_panel;
  };

  // What all layers have in common.
  const BlockedLayout& layout() const { return layers_[0].weights->layout; }

  void Prepare(const KernelArgs& args, int64_t first, int64_t rows) const {
    const int64_t depth = layout().depth;
    const int64_t tile = products_.tile_rows;
    const float* const input = static_cast<const float*>(args.inputs[0]) + first * depth;
    ParallelFor(CeilDiv(rows, tile), 0.2 * static_cast<double>(tile * depth),
                [&](int64_t begin, int64_t end, int) {
                  for (int64_t row = begin * tile; row < end * tile; row += tile) {
                    products_.prepare(layout(), {input + row * depth, depth},
                                      std::min(tile, rows - row),
                                      reinterpret_cast<uint8_t*>(args.scratch) + row * row_bytes_);
                  }
                });
  }

  // The panels count through all layers.
  void Multiply(const KernelArgs& args, int thread, int64_t first_row, int64_t rows, int64_t begin,
                int64_t end) const {
    auto* const scratch = reinterpret_cast<uint8_t*>(args.scratch);
    absl::FixedArray<BlockedProduct, 4> products(layers_.size());
    for (size_t i = 0; i < layers_.size(); ++i) {
      const BlockedPanels& weights = *layers_[i].weights;
      const int64_t width = weights.rows;
      const auto* const residual = static_cast<const float*>(args.inputs[2 + 2 * i]);
      products[i] = {
          .layout = weights.layout,
          .inputs = scratch,
          .rows = rows,
          .weights = weights.bytes.data<uint8_t>(),
          .panel_bytes = loops_.panel * weights.layout.column_bytes(),
          .scratch = scratch + prepared_bytes_ + thread * unpacked_bytes_,
          .width = width,
          .bias = static_cast<const float*>(args.inputs[1 + 2 * i]),
          .residual = {residual != nullptr ? residual + first_row * width : nullptr, width},
          .to = {static_cast<float*>(args.outputs[i]) + first_row * width, width}};
    }
    const auto panel_at = [&](int64_t panel) {
      size_t layer = layers_.size() - 1;
      while (panel < layers_[layer].first_panel) --layer;
      return BlockedPanel{&products[layer], panel - layers_[layer].first_panel};
    };
    if (!streams_) {
      for (int64_t panel = begin; panel < end; ++panel) products_.multiply(panel_at(panel));
      return;
    }
    ForEachInStreams(begin, end, [&](std::span<const int64_t> turn) {
      BlockedPanel streams[kStreams];
      std::ranges::transform(turn, streams, panel_at);
      products_.multiply_streams({streams, turn.size()});
    });
  }

  const TransformerLoops& loops_;
  const BlockedLoops& products_;
  int64_t rows_;
  int threads_;
  std::vector<Layer> layers_;
  int64_t panels_ = 0;
  int64_t row_bytes_;
  int64_t rows_per_pass_;
  int64_t prepared_bytes_;
  int64_t unpacked_bytes_;
  bool streams_;
};

}  // namespace

int64_t BlockedPanelWidth(const BlockedMatrix& weights, Isa isa) {
  const TransformerLoops* const loops = TransformerLoopsOf(isa);
  const bool suits =
      weights.group_size() >= kSmallestGroup && weights.zero_points.dtype() != DType::kFloat32;
  return loops != nullptr && suits ? loops->panel : 0;
}

std::unique_ptr<Kernel> MakeBlockedLinear(const BlockedLinearSpec& spec,
                                          const KernelContext& context) {
  return std::make_unique<BlockedLinear>(spec, context);
}

}  // namespace octet::internal
