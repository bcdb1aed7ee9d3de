#include "kernels/phases.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace octet::internal {
namespace {

constexpr int64_t kMaxPhases = 1024;

// Appends to each tap the coordinate along one more axis.
std::vector<int64_t> ExtendTaps(const std::vector<int64_t>& taps, int64_t kernel,
                                const std::vector<int64_t>& coordinates) {
  std::vector<int64_t> extended;
  for (const int64_t tap : taps) {
    for (const int64_t coordinate : coordinates) extended.push_back(tap * kernel + coordinate);
  }
  return extended;
}

// Narrows a phase to the outputs of a transposed axis that leave `remainder`. Later taps read
// earlier inputs, so the phase takes them in reverse.
Phase Narrow(Phase phase, int index, const WindowAxis& axis, int64_t remainder) {
  std::vector<int64_t> taps;
  for (int64_t tap = axis.kernel - 1; tap >= 0; --tap) {
    if ((remainder + axis.pad - tap * axis.dilation) % axis.stride == 0) taps.push_back(tap);
  }
  const int64_t outputs = CeilDiv(axis.output - remainder, axis.stride);
  phase.placements[index] = {remainder, axis.stride, axis.output};
  if (taps.empty()) {
    // Any one tap serves, if it reads nothing but padding.
    phase.taps = ExtendTaps(phase.taps, axis.kernel, {0});
    phase.axes[index] = {.pad = outputs, .input = axis.input, .output = outputs};
    return phase;
  }
  phase.taps = ExtendTaps(phase.taps, axis.kernel, taps);
  phase.axes[index] = {.kernel = std::ssize(taps),
                       .dilation = axis.dilation / std::gcd(axis.dilation, axis.stride),
                       .pad = (taps[0] * axis.dilation - remainder - axis.pad) / axis.stride,
                       .input = axis.input,
                       .output = outputs};
  return phase;
}

}  // namespace

int64_t Phase::OutputPixel(int64_t pixel) const {
  if (IsWhole()) return pixel;
  int64_t placed = 0;
  int64_t stride = 1;
  for (int i = 2; i >= 0; --i) {
    placed += (placements[i].first + pixel % axes[i].output * placements[i].step) * stride;
    stride *= placements[i].extent;
    pixel /= axes[i].output;
  }
  return placed + pixel * stride;
}

std::vector<Phase> SplitIntoPhases(const ConvSpec& spec) {
  const std::array<WindowAxis, 3> axes = WindowAxes(spec);
  std::vector<Phase> phases = {{.axes = axes, .taps = {0}}};
  if (!spec.transposed) {
    phases[0].taps.resize(WeightLayout(spec).taps);
    std::iota(phases[0].taps.begin(), phases[0].taps.end(), 0);
    return phases;
  }
  for (int index = 0; index < 3; ++index) {
    const int64_t remainders = std::min(axes[index].stride, axes[index].output);
    if (remainders * std::ssize(phases) > kMaxPhases) return {};
    std::vector<Phase> narrower;
    for (const Phase& phase : phases) {
      for (int64_t remainder = 0; remainder < remainders; ++remainder) {
        narrower.push_back(Narrow(phase, index, axes[index], remainder));
      }
    }
    phases = std::move(narrower);
  }
  return phases;
}

}  // namespace octet::internal
