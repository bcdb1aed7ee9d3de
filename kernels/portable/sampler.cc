#include "kernels/portable/sampler.h"

#include <algorithm>

#include "graph/ops/resize.h"

namespace octet::internal {
namespace {

// The pixel that stands in for `index`, which lies outside; -1 for zero padding.
int64_t PadIndex(const GridSampling& sampling, int64_t index, int64_t extent) {
  if (sampling.padding == GridSampling::kZeros) return -1;
  if (sampling.padding == GridSampling::kBorder || extent == 1) return index < 0 ? 0 : extent - 1;
  const int64_t period = 2 * (sampling.align_corners ? extent - 1 : extent);
  const int64_t phase = (index % period + period) % period;
  return phase < extent ? phase : period - phase - (sampling.align_corners ? 0 : 1);
}

}  // namespace

template <typename Real>
[[gnu::always_inline]] inline int PlaneSampler<Real>::AxisTaps(Real x, int64_t extent,
                                                               Tap* taps) const {
  constexpr Real kFar = 1e15F;  // Still converts to an integer. NaN goes there too.
  x = x < kFar ? std::max(x, -kFar) : kFar;
  auto whole = static_cast<int64_t>(x);
  whole -= static_cast<Real>(whole) > x ? 1 : 0;
  const Real fraction = x - static_cast<Real>(whole);
  int count = 0;
  const auto add = [&](int64_t index, Real weight) {
    if (index < 0 || index >= extent) index = PadIndex(sampling_, index, extent);
    if (index >= 0) taps[count++] = {index, weight};
  };
  if (sampling_.mode == GridSampling::kLinear) {
    add(whole, 1 - fraction);
    add(whole + 1, fraction);
  } else if (sampling_.mode == GridSampling::kNearest) {
    add(whole + (fraction == 0.5F ? whole & 1 : static_cast<int64_t>(fraction > 0.5F)), 1);
  } else {
    for (int step = -1; step <= 2; ++step)
      add(whole + step, CubicWeight<Real>(fraction - static_cast<Real>(step), -0.75));
  }
  return count;
}

template <typename Real>
void PlaneSampler<Real>::Place(const std::vector<Real>& pixels, const Real* gains) {
  constexpr int kWidest = 4;
  const int64_t axes = std::ssize(extents_);
  const int64_t points = std::ssize(pixels) / axes;
  const int64_t most = int64_t{1} << (sampling_.mode == GridSampling::kCubic ? 2 * axes : axes);
  ends_.resize(points);
  int64_t end = 0;
  for (int64_t point = 0; point < points; ++point) {
    if (end + most > std::ssize(taps_)) taps_.resize(2 * end + most);
    Tap* taps = &taps_[end];
    int64_t count = AxisTaps(pixels[point], extents_[0], taps);
    for (int64_t axis = 1; axis < axes; ++axis) {
      const int64_t extent = extents_[axis];
      Tap along[kWidest];
      const int width = AxisTaps(pixels[axis * points + point], extent, along);
      // Each tap so far becomes `width` of them; going backwards lets that happen in place.
      for (int64_t i = count; i-- > 0;) {
        const int64_t line = taps[i].offset * extent;
        const Real weight = taps[i].weight;
        for (int j = 0; j < width; ++j)
          taps[i * width + j] = {line + along[j].offset, weight * along[j].weight};
      }
      count *= width;
    }
    for (int64_t i = 0; gains != nullptr && i < count; ++i) taps[i].weight *= gains[point];
    ends_[point] = end += count;
  }
}

template <typename Real>
void PlaneSampler<Real>::Sample(const Real* x, int64_t planes, Real* y, int64_t stride) const {
  const int64_t plane = Product(extents_);
  // Several planes share the reading of each tap.
  const auto sample = [&]<int kPlanes>() {
    for (; planes >= kPlanes; planes -= kPlanes, x += kPlanes * plane, y += kPlanes * stride) {
      const Tap* tap = taps_.data();
      for (size_t point = 0; point < ends_.size(); ++point) {
        Real sums[kPlanes] = {};
        for (const Tap* end = taps_.data() + ends_[point]; tap < end; ++tap) {
#pragma GCC unroll 8
          for (int c = 0; c < kPlanes; ++c) sums[c] += tap->weight * x[c * plane + tap->offset];
        }
#pragma GCC unroll 8
        for (int c = 0; c < kPlanes; ++c) y[c * stride + point] = sums[c];
      }
    }
  };
  sample.template operator()<8>();
  sample.template operator()<3>();
  sample.template operator()<1>();
}

template class PlaneSampler<float>;
template class PlaneSampler<double>;

}  // namespace octet::internal
