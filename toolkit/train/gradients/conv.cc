// Conv and ConvTranspose, each of which is the other's gradient.
#include "graph/ops/conv.h"

#include <algorithm>

#include "graph/ops/operands.h"
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

Operator WithWindow(const char* type, const Window& window, int64_t groups) {
  Shape pads = window.pads_begin;
  pads.insert(pads.end(), window.pads_end.begin(), window.pads_end.end());
  return {type,
          {{"dilations", window.dilations},
           {"group", groups},
           {"kernel_shape", window.kernel},
           {"pads", pads},
           {"strides", window.strides}}};
}

// The elements along an axis, padding included, that `positions` windows cover.
int64_t Covered(const Window& window, int axis, int64_t positions) {
  return (positions - 1) * window.strides[axis] +
         (window.kernel[axis] - 1) * window.dilations[axis] + 1;
}

void SetBiasGradient(Emitter& e, Backward& b) {
  if (!b.Wants(2)) return;
  Shape axes = AllAxes(b.rank());
  axes.erase(axes.begin() + 1);
  b.dx[2] = e.Reshape(e.Sum(b.dy(), axes), b.shape(2));
}

void Conv(Emitter& e, Backward& b) {
  const Window window = *ParseConvWindow(b.op(), b.inputs);
  const int64_t groups = b.op().Int("group", 1);
  SetBiasGradient(e, b);
  if (b.Wants(1))
    b.dx[1] = e.Emit(WithWindow("ConvWeightGradient", window, groups), {b.x(), b.dy()});
  if (!b.Wants(0)) return;
  Shape unread;
  for (int i = 0; i < window.rank(); ++i)
    unread.push_back(window.pads_begin[i] + window.input[i] + window.pads_end[i] -
                     Covered(window, i, window.output[i]));
  b.dx[0] = e.Emit(WithWindow("ConvInputGradient", window, groups).Set("output_padding", unread),
                   {b.dy(), b.x(1)});
}

void ConvTranspose(Emitter& e, Backward& b) {
  Window window = *ParseConvWindow(b.op(), b.inputs);
  const int64_t groups = b.op().Int("group", 1);
  SetBiasGradient(e, b);
  // What output_padding adds beyond the last window holds only the bias.
  std::string dy = b.dy();
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t beyond =
        Covered(window, i, window.input[i]) - window.pads_begin[i] - window.output[i];
    window.pads_end[i] = std::max<int64_t>(beyond, 0);
    dy = e.Slice(dy, i + 2, 0, window.output[i] + std::min<int64_t>(beyond, 0));
  }
  if (b.Wants(1)) b.dx[1] = e.Emit(WithWindow("ConvWeightGradient", window, groups), {dy, b.x()});
  if (b.Wants(0)) b.dx[0] = e.Emit(WithWindow("Conv", window, groups), {dy, b.x(1)});
}

}  // namespace

GradientRules ConvGradients() {
  static constexpr GradientRule kTable[] = {{"Conv", Conv}, {"ConvTranspose", ConvTranspose}};
  return kTable;
}

}  // namespace octet::internal
