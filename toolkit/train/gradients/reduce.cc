// The Reduce operators.
#include "graph/ops/reduce.h"

#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

void Reduce(Emitter& e, Backward& b) {
  const Shape axes = *ParseReduceAxes(b.op(), b.inputs);
  Shape kept = b.shape();
  double count = 1;
  for (int64_t axis : axes) count *= static_cast<double>(std::exchange(kept[axis], 1));
  const std::string dy = e.Reshape(b.dy(), kept);
  const std::string y = e.Reshape(b.y(), kept);
  if (b.node.Is("ReduceSum") || b.node.Is("ReduceMean")) {
    b.dx[0] = e.Expand(e.Scaled(dy, b.node.Is("ReduceMean") ? 1 / count : 1), b.shape());
  } else if (b.node.Is("ReduceSumSquare")) {
    b.dx[0] = e.Mul(b.x(), e.Scaled(dy, 2));
  } else if (b.node.Is("ReduceL1")) {
    b.dx[0] = e.Mul(e.Emit("Sign", {b.x()}), dy);
  } else if (b.node.Is("ReduceL2")) {
    b.dx[0] = e.Mul(b.x(), e.Div(dy, e.Emit("Max", {y, e.Scalar(1e-12)})));
  } else if (b.node.Is("ReduceLogSumExp")) {
    b.dx[0] = e.Mul(e.Emit("Exp", {e.Sub(b.x(), y)}), dy);
  } else {
    // Equal extremes share the gradient.
    const std::string extremes = e.Indicator("Equal", b.x(), y);
    b.dx[0] = e.Mul(extremes, e.Div(dy, e.Sum(extremes, axes)));
  }
}

}  // namespace

GradientRules ReduceGradients() {
  static constexpr GradientRule kTable[] = {
      {"ReduceL1", Reduce},  {"ReduceL2", Reduce},        {"ReduceLogSumExp", Reduce},
      {"ReduceMax", Reduce}, {"ReduceMean", Reduce},      {"ReduceMin", Reduce},
      {"ReduceSum", Reduce}, {"ReduceSumSquare", Reduce},
  };
  return kTable;
}

}  // namespace octet::internal
