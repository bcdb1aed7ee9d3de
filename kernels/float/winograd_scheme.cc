#include "kernels/float/winograd_scheme.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/micro/float_loops.h"

namespace octet::internal {
namespace {

constexpr int64_t kMostTaps = 5;

// The finite points, in the order of kernels/micro/float_winograd.cc.
constexpr std::array<double, kFloatPoints - 1> kPoints = {0, 1, -1, 2, -2, 0.5, -0.5};

// What a tap of a chunk of `taps` adds to a point.
double ShareOf(int64_t tap, int64_t taps, size_t point) {
  if (point == kPoints.size()) return tap == taps - 1 ? 1 : 0;
  double share = std::pow(kPoints[point], tap);
  for (size_t other = 0; other < kPoints.size(); ++other) {
    if (other != point) share /= kPoints[point] - kPoints[other];
  }
  return share;
}

WinogradScheme WithChunksOf(int64_t taps, const WindowAxis& axis) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  WinogradScheme scheme{kFloatPoints + 1 - taps, taps, axis.dilation / common,
                        axis.stride / common};
  for (int64_t remainder = 0; remainder < std::min(scheme.tap_step, axis.kernel); ++remainder) {
    for (int64_t tap = remainder; tap < axis.kernel; tap += taps * scheme.tap_step)
      (tap + scheme.tap_step < axis.kernel ? scheme.chunks : scheme.direct_taps).push_back(tap);
  }
  return scheme;
}

}  // namespace

WinogradScheme WinogradScheme::For(const WindowAxis& axis) {
  WinogradScheme best = WithChunksOf(2, axis);
  for (int64_t taps = 3; taps <= kMostTaps; ++taps) {
    WinogradScheme scheme = WithChunksOf(taps, axis);
    if (scheme.ProductsPerTile() * best.outputs < best.ProductsPerTile() * scheme.outputs)
      best = std::move(scheme);
  }
  return best;
}

int64_t WinogradScheme::ProductsPerTile() const {
  return std::ssize(chunks) * kFloatPoints + std::ssize(direct_taps) * outputs;
}

int64_t WinogradScheme::TileCount(int64_t pixels) const {
  const int64_t run = output_step * outputs;
  return pixels / run * output_step + std::min(pixels % run, output_step);
}

Tensor PackWinogradPanels(const ConvSpec& spec, const WinogradScheme& scheme,
                          const std::vector<int64_t>& taps, int64_t panel_width) {
  const WeightLayout layout(spec);
  const int64_t panels = CeilDiv(layout.outputs, panel_width);
  const int64_t tap_floats = layout.inputs * panel_width;
  const int64_t parts = kFloatPoints * std::ssize(scheme.chunks) + std::ssize(scheme.direct_taps);
  Tensor packed = Tensor::Uninitialized(DType::kFloat32, {panels, parts, tap_floats});
  float* to = packed.data<float>();
  std::vector<float> plain(taps.size() * tap_floats);  // One panel: [tap][input][output].
  std::vector<double> sums(tap_floats);
  for (int64_t first = 0; first < layout.outputs; first += panel_width) {
    std::ranges::fill(plain, 0);
    for (int64_t output = 0; output < std::min(panel_width, layout.outputs - first); ++output) {
      for (int64_t input = 0; input < layout.inputs; ++input) {
        const float* from = spec.weights.data<float>() + layout.Index(0, first + output, input, 0);
        for (size_t tap = 0; tap < taps.size(); ++tap)
          plain[tap * tap_floats + input * panel_width + output] = from[taps[tap]];
      }
    }
    for (int point = 0; point < kFloatPoints; ++point) {
      for (int64_t tap : scheme.chunks) {
        std::ranges::fill(sums, 0);
        for (int64_t i = 0; i < scheme.taps && tap < std::ssize(taps);
             ++i, tap += scheme.tap_step) {
          const double share = ShareOf(i, scheme.taps, point);
          const float* const from = &plain[tap * tap_floats];
#pragma omp simd
          for (int64_t k = 0; k < tap_floats; ++k) sums[k] += share * from[k];
        }
        for (const double sum : sums) *to++ = static_cast<float>(sum);
      }
    }
    for (const int64_t tap : scheme.direct_taps)
      to = std::copy_n(&plain[tap * tap_floats], tap_floats, to);
  }
  return packed;
}

}  // namespace octet::internal
