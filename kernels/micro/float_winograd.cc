// The transforms of Winograd's method along one axis, at the points 0, 1, -1, 2, -2, 1/2, -1/2 and
// infinity. kernels/float/winograd_scheme.cc has the transform of the weights.
#include <algorithm>

#include "kernels/micro/micro.h"

OCTET_SIMD_BEGIN
namespace {

OCTET_INLINE Floats PlusTimes(Floats sum, float factor, Floats x) {
  return MulAdd(Splat(factor), x, sum);
}

[[gnu::flatten]] void ToPoints(const float* const* pixels, int64_t channels,
                               const Block<float>& points) {
  const float* from[kFloatPoints];
  std::copy_n(pixels, kFloatPoints, from);
  const Block<float> to = points;
  ForEachVector(0, channels, [&](int64_t channel, auto lanes) {
    Floats x[kFloatPoints];
    OCTET_UNROLL
    for (int i = 0; i < kFloatPoints; ++i) x[i] = LoadFloats(from[i] + channel, lanes);
    const auto store_pair = [&](int point, Floats even, Floats odd) {
      StoreFloats(to[point] + channel, even + odd, lanes);
      StoreFloats(to[point + 1] + channel, even - odd, lanes);
    };
    StoreFloats(to[0] + channel, PlusTimes(x[6] - x[0], 5.25F, x[2] - x[4]), lanes);
    store_pair(1, PlusTimes(x[2] + x[6], -4.25F, x[4]), PlusTimes(x[1] + x[5], -4.25F, x[3]));
    const Floats middle = x[3] * -2.5F;
    store_pair(3, PlusTimes(PlusTimes(x[6], 0.25F, x[2]), -1.25F, x[4]),
               PlusTimes(PlusTimes(middle, 0.5F, x[1]), 2, x[5]));
    store_pair(5, PlusTimes(PlusTimes(x[6], 4, x[2]), -5, x[4]),
               PlusTimes(PlusTimes(middle, 2, x[1]), 0.5F, x[5]));
    StoreFloats(to[7] + channel, PlusTimes(x[7] - x[1], 5.25F, x[3] - x[5]), lanes);
  });
}

[[gnu::flatten]] bool FromPoints(const FloatPointSums& tile, const FloatSink& destination) {
  const FloatPointSums sums = tile;
  const FloatSink sink = destination;
  const bool clips = sink.clip.kind != Activation::kNone;
  Floats total = {};
  for (int64_t channel = 0; channel < sums.extent.width; channel += kLanes) {
    const auto point = [&](int index) { return LoadFloats(sums.points[index] + channel); };
    // Output i takes each point to the power of i, so opposite points add or subtract.
    const Floats pairs[2][3] = {{point(1) + point(2), point(3) + point(4), point(5) + point(6)},
                                {point(1) - point(2), point(3) - point(4), point(5) - point(6)}};
    const Floats bias = LoadFloats(sink.bias + channel);
    OCTET_UNROLL
    for (int i = 0; i < kFloatPoints - 1; ++i) {
      if (i == sums.extent.rows) break;
      const auto& [ones, twos, halves] = pairs[i % 2];
      const auto power = static_cast<float>(1 << i);
      Floats y = PlusTimes(PlusTimes(ones, power, twos), 1 / power, halves);
      if (i == 0) y += point(0);
      if (i == sums.outputs - 1) y += point(7);
      total += y;
      if (sums.direct.data != nullptr) y += LoadFloats(sums.direct[i] + channel);
      y += bias;
      if (sink.residual.data != nullptr) y += LoadFloats(sink.residual[i] + channel);
      if (clips) y = Min(Splat(sink.clip.beta), Max(Splat(sink.clip.alpha), y));
      StoreFloats(sink.to[i] + channel, y);
    }
  }
  return FoldLanes(total * 0, [](Floats a, Floats b) { return a + b; })[0] == 0;
}

}  // namespace

void AddFloatWinograd(FloatLoops& loops) {
  loops.to_points = ToPoints;
  loops.from_points = FromPoints;
}

OCTET_SIMD_END
