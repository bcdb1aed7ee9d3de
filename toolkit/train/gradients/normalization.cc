// Normalizations, and Softmax with its relatives.
#include "graph/ops/operands.h"
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

using Value = Emitter::Value;

void NormalizeChannels(Emitter& e, Backward& b) {
  const bool fixed = !b.x(3).empty();
  if (!fixed && b.node.outputs.size() < 3) return;
  Operator op("NormalizeChannelsGradient", b.op().attributes);
  op.Set("fixed_moments", int64_t{fixed});
  const std::vector<Value> gradients = e.Emit(op,
                                              {b.x(), b.dy(), fixed ? b.x(3) : b.node.outputs[1],
                                               fixed ? b.x(4) : b.node.outputs[2], b.x(1)},
                                              3);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (b.Wants(i)) b.dx[i] = gradients[i];
  }
}

// For y = normalized * scale + shift, where x is normalized in `rows` equal runs. Read as
// `split`, x takes the scale and the shift by broadcasting once they have the given shapes.
void NormalizeRows(Emitter& e, Backward& b, int64_t rows, const Shape& split,
                   const Shape& scale_shape, const Shape& shift_shape) {
  const Attributes attributes = {{"axis", int64_t{0}}, {"epsilon", b.op().Float("epsilon", 1e-5F)}};
  const Shape matrix = {rows, b.inputs[0].size() / std::max<int64_t>(rows, 1)};
  const Value x = e.Reshape(b.x(), matrix);
  const Value dy = e.Reshape(b.dy(), split);
  const std::vector<Value> forward = e.Emit({"NormalizeChannels", attributes}, {x}, 3);
  if (b.Wants(2)) b.dx[2] = e.Reshape(e.SumTo(dy, shift_shape), b.shape(2));
  if (b.Wants(1))
    b.dx[1] = e.Reshape(e.SumTo(e.Mul(e.Reshape(forward[0], split), dy), scale_shape), b.shape(1));
  const Value scaled = e.Reshape(e.Mul(dy, e.Reshape(b.x(1), scale_shape)), matrix);
  b.dx[0] = e.Reshape(
      e.Emit({"NormalizeChannelsGradient", attributes}, {x, scaled, forward[1], forward[2]}),
      b.shape());
}

void LayerNormalization(Emitter& e, Backward& b) {
  NormalizeRows(e, b, Product(b.shape(), 0, b.Axis(-1)), b.shape(), b.shape(1), e.ShapeOf(b.x(2)));
}

// InstanceNormalization has a group for each channel.
void GroupNormalization(Emitter& e, Backward& b) {
  const int64_t samples = b.shape()[0];
  const int64_t scales = b.inputs[1].size();
  const Shape split = {samples, scales, Product(b.shape(), 1) / std::max<int64_t>(scales, 1)};
  NormalizeRows(e, b, samples * b.op().Int("num_groups", b.shape()[1]), split, {scales, 1},
                {scales, 1});
}

void RmsNormalization(Emitter& e, Backward& b) {
  Shape axes = AllAxes(b.rank());
  axes.erase(axes.begin(), axes.begin() + b.Axis(-1));
  const auto mean = [&](const Value& value) {
    return e.Scaled(e.Sum(value, axes), 1.0 / static_cast<double>(Product(b.shape(), axes[0])));
  };
  const Value root =
      e.Emit("Sqrt", {e.Add(mean(e.Mul(b.x(), b.x())), e.Scalar(b.op().Float("epsilon", 1e-5F)))});
  const Value normalized = e.Div(b.x(), root);
  if (b.Wants(1)) b.dx[1] = e.SumTo(e.Mul(normalized, b.dy()), b.shape(1));
  const Value scaled = e.Mul(b.dy(), b.x(1));
  b.dx[0] = e.Div(e.Sub(scaled, e.Mul(normalized, mean(e.Mul(normalized, scaled)))), root);
}

void LpNormalization(Emitter& e, Backward& b) {
  const Shape axes = {b.Axis(-1)};
  const Value direction = b.op().Int("p", 2) == 1 ? e.Emit("Sign", {b.x()}) : b.y();
  const Value norm = e.Emit("Max", {e.Sum(e.Mul(b.x(), direction), axes), e.Scalar(1e-12)});
  b.dx[0] = e.Div(e.Sub(b.dy(), e.Mul(direction, e.Sum(e.Mul(b.y(), b.dy()), axes))), norm);
}

void Lrn(Emitter& e, Backward& b) {
  const int64_t size = b.op().Int("size");
  const double alpha = b.op().Float("alpha", 1e-4F);
  const double beta = b.op().Float("beta", 0.75F);
  const auto mean_around = [&](const Value& value, int64_t before) {
    const Operator pool("AveragePool", {{"count_include_pad", int64_t{1}},
                                        {"kernel_shape", Shape{size, 1}},
                                        {"pads", Shape{before, 0, size - 1 - before, 0}}});
    return e.Reshape(
        e.Emit(pool, {e.Reshape(value, {b.shape()[0], 1, b.shape()[1], Product(b.shape(), 2)})}),
        b.shape());
  };
  const Value base = e.Add(e.Scaled(mean_around(e.Mul(b.x(), b.x()), (size - 1) / 2), alpha),
                           e.Scalar(b.op().Float("bias", 1)));
  const Value shared = mean_around(e.Div(e.Mul(b.y(), b.dy()), base), size / 2);
  b.dx[0] = e.Sub(e.Mul(e.Emit("Pow", {base, e.Scalar(-beta)}), b.dy()),
                  e.Scaled(e.Mul(b.x(), shared), 2 * alpha * beta));
}

void Softmax(Emitter& e, Backward& b) {
  b.dx[0] = e.Mul(b.y(), e.Sub(b.dy(), e.Sum(e.Mul(b.y(), b.dy()), {b.Axis(-1)})));
}

void LogSoftmax(Emitter& e, Backward& b) {
  b.dx[0] = e.Sub(b.dy(), e.Mul(e.Emit("Exp", {b.y()}), e.Sum(b.dy(), {b.Axis(-1)})));
}

}  // namespace

GradientRules NormalizationGradients() {
  static constexpr GradientRule kTable[] = {
      {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization", GroupNormalization},
      {"LRN", Lrn},
      {"LayerNormalization", LayerNormalization},
      {"LogSoftmax", LogSoftmax},
      {"LpNormalization", LpNormalization},
      {"NormalizeChannels", NormalizeChannels},
      {"RMSNormalization", RmsNormalization},
      {"Softmax", Softmax},
  };
  return kTable;
}

}  // namespace octet::internal
