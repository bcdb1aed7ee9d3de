// Interpolating planes at arbitrary points.
#ifndef OCTET_KERNELS_PORTABLE_SAMPLER_H_
#define OCTET_KERNELS_PORTABLE_SAMPLER_H_

#include <cstdint>
#include <vector>

#include "graph/ops/grid.h"

namespace octet::internal {

// Finds the pixels and weights of some points once, for any number of planes. Real is float or
// double.
template <typename Real>
class PlaneSampler {
 public:
  PlaneSampler(const GridSampling& sampling, Shape extents)
      : sampling_(sampling), extents_(std::move(extents)) {}

  // `pixels` has the coordinates of all points along the first axis, then along the next.
  // `gains`, unless it is null, scales each point's sample.
  void Place(const std::vector<Real>& pixels, const Real* gains = nullptr);
  // Writes a row for each of `planes` consecutive planes, `stride` apart.
  void Sample(const Real* x, int64_t planes, Real* y, int64_t stride) const;

 private:
  struct Tap {
    int64_t offset;
    Real weight;
  };

  // Writes the taps along one axis, less those in the zero padding, and returns their number.
  int AxisTaps(Real x, int64_t extent, Tap* taps) const;

  GridSampling sampling_;
  Shape extents_;
  std::vector<Tap> taps_;
  std::vector<int64_t> ends_;  // Of each point's taps.
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_SAMPLER_H_
