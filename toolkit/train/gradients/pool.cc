// Pooling and resizing.
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"
#include "graph/ops/resize.h"
#include "kernels/format.h"
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

void Pool(Emitter& e, Backward& b) {
  Operator op("PoolGradient", b.op().attributes);
  op.Set("max", int64_t{!b.node.Is("AveragePool")});
  if (!op.Has("kernel_shape")) op.Set("kernel_shape", SpatialExtents(b.shape()));
  const Shape order = ChannelsLastOrder(b.rank());
  b.dx[0] = e.Transpose(e.Emit(op, {e.Transpose(b.x(), order), e.Transpose(b.dy(), order)}),
                        InversePermutation(order));
}

void GlobalAveragePool(Emitter& e, Backward& b) {
  b.dx[0] = e.Expand(e.Scaled(b.dy(), 1.0 / static_cast<double>(Product(b.shape(), 2))), b.shape());
}

// Each tap is a weighted Gather, axis by axis.
void Resize(Emitter& e, Backward& b) {
  const absl::StatusOr<std::vector<ResizeTaps>> all = ParseResizeTaps(b.op(), b.inputs);
  if (!all.ok()) return e.Fail(all.status());
  std::string gradient = b.dy();
  for (int axis = 0; axis < b.rank(); ++axis) {
    const ResizeTaps& taps = (*all)[axis];
    const int64_t extent = b.shape()[axis];
    const int64_t count = e.ShapeOf(b.dy())[axis];
    std::vector<float> weights = taps.weight;
    for (int64_t outside : taps.outside)
      std::fill_n(weights.begin() + outside * taps.width, taps.width, 0.0F);
    const bool unweighted = std::ranges::count(weights, 1.0F) == std::ssize(weights);
    if (unweighted && taps.width == 1 && count == extent &&
        taps.index == AllAxes(static_cast<int>(extent)))
      continue;
    if (!e.status().ok()) return;
    if (!unweighted || taps.width > 1) {
      const Shape shape = e.ShapeOf(gradient);
      Shape spread = shape;
      spread[axis] *= taps.width;
      const std::string lines =
          e.Reshape(gradient, {Product(shape, 0, axis), count, 1, Product(shape, axis + 1)});
      gradient = e.Reshape(
          e.Mul(lines, e.Constant(MakeTensor<float>({count, taps.width, 1}, weights))), spread);
    }
    gradient = e.ScatterAlong(gradient, axis, e.Ints(taps.index), extent);
  }
  b.dx[0] = gradient;
}

}  // namespace

GradientRules PoolGradients() {
  static constexpr GradientRule kTable[] = {
      {"AveragePool", Pool},   {"GlobalAveragePool", GlobalAveragePool},
      {"GlobalMaxPool", Pool}, {"MaxPool", Pool},
      {"Resize", Resize},
  };
  return kTable;
}

}  // namespace octet::internal
