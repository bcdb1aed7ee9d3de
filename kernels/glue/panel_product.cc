#include <algorithm>

#include "kernels/glue/glue.h"
#include "kernels/glue/recurrent.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// Enough independent sums for a single row to keep the multipliers busy.
constexpr int64_t kColumns = 4 * kPanelWidth;

// [O, I] as [panels, I, kColumns], padded with zeros.
Tensor PackPanels(const Tensor& weights, const RowOps& ops) {
  const int64_t width = weights.shape()[0];
  const int64_t depth = weights.shape()[1];
  Tensor packed(DType::kFloat32, {CeilDiv(width, kColumns), depth, kColumns});
  for (int64_t first = 0; first < width; first += kColumns) {
    ops.move(sizeof(float), {weights.data<float>() + first * depth, 1, depth},
             {packed.data<float>() + first * depth, kColumns},
             {depth, std::min(kColumns, width - first)});
  }
  return packed;
}

class PanelProduct : public GlueKernel {
 public:
  PanelProduct(const ConvSpec& spec, const RowOps& ops, WeightCache& cache)
      : GlueKernel(ops, "panels"),
        extent_{spec.input.shape[2], spec.output_channels()},
        input_stride_(spec.input.PixelStride()),
        output_stride_(spec.output.PixelStride()),
        panels_(cache.Get<Tensor>(spec.weights, "float panels",
                                  [&] { return PackPanels(spec.weights, ops); })) {}

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t depth = panels_->shape()[1];
    const Block<const float> from{static_cast<const float*>(args.inputs[0]), input_stride_};
    auto* const to = static_cast<float*>(args.outputs[0]);
    const double cost = 0.025 * static_cast<double>(extent_.rows * depth * kColumns);
    ParallelFor(panels_->shape()[0], cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t first = begin * kColumns; first < end * kColumns; first += kColumns) {
        ops_.multiply(from, {panels_->data<float>() + first * depth, kColumns}, depth,
                      {to + first, output_stride_},
                      {extent_.rows, std::min(kColumns, extent_.width - first)});
      }
    });
    return absl::OkStatus();
  }

 private:
  Extent extent_;
  int64_t input_stride_;
  int64_t output_stride_;
  std::shared_ptr<const Tensor> panels_;
};

}  // namespace

std::unique_ptr<Kernel> MakePanelProduct(const ConvSpec& spec, const RowOps& ops,
                                         WeightCache& cache) {
  return std::make_unique<PanelProduct>(spec, ops, cache);
}

}  // namespace octet::internal
