#include "graph/ops/grid.h"

#include <algorithm>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"
#include "kernels/portable/sampler.h"

namespace octet::internal {
namespace {

template <typename Real>
absl::Status GridSample(const Operator& op, Inputs inputs, Outputs outputs) {
  constexpr int64_t kBlock = 256;  // Of points, whose taps stay in the cache.
  OCTET_ASSIGN_OR_RETURN(const GridSampling sampling, ParseGridSampling(op));
  const Shape& x = inputs[0].shape();
  const Shape extents(x.begin() + 2, x.end());
  const int axes = inputs[0].rank() - 2;
  const int64_t points = Product(outputs[0].shape(), 2);
  const int64_t blocks = CeilDiv(points, kBlock);
  ParallelFor(x[0] * blocks, (20 + 2.0 * x[1]) * std::min(points, kBlock),
              [&](int64_t begin, int64_t end, int) {
                PlaneSampler<Real> sampler(sampling, extents);
                std::vector<Real> pixels;
                for (int64_t task = begin; task < end; ++task) {
                  const int64_t image = task / blocks;
                  const int64_t first = task % blocks * kBlock;
                  const int64_t count = std::min(kBlock, points - first);
                  pixels.resize(axes * count);
                  for (int axis = 0; axis < axes; ++axis) {
                    // A point lists its last axis first.
                    const Real* grid =
                        inputs[1].data<Real>() + (image * points + first + 1) * axes - 1 - axis;
                    const auto size = static_cast<Real>(extents[axis]);
                    for (int64_t i = 0; i < count; ++i) {
                      const Real unit = grid[i * axes] + 1;
                      pixels[axis * count + i] =
                          sampling.align_corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
                    }
                  }
                  sampler.Place(pixels);
                  sampler.Sample(inputs[0].data<Real>() + image * Product(x, 1), x[1],
                                 outputs[0].data<Real>() + image * x[1] * points + first, points);
                }
              });
  return absl::OkStatus();
}

template <typename Real>
absl::Status AffineGrid(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = outputs[0].shape();
  const int64_t axes = shape.back();
  const bool align_corners = op.Int("align_corners") != 0;
  const auto coordinate = [&](int64_t index, int64_t axis) {
    const auto at = static_cast<double>(index);
    const auto extent = static_cast<double>(shape[axis]);
    return (align_corners ? 2 * at / std::max(extent - 1, 1.0) : (2 * at + 1) / extent) - 1;
  };
  std::vector<double> across(shape[axes]);
  for (int64_t i = 0; i < shape[axes]; ++i) across[i] = coordinate(i, axes);
  const Shape lines(shape.begin(), shape.end() - 2);
  Shape line(lines.size());
  auto* y = outputs[0].data<Real>();
  do {
    for (int64_t row = 0; row < axes; ++row) {
      const Real* theta = inputs[0].data<Real>() + (line[0] * axes + row) * (axes + 1);
      double rest = theta[axes];
      for (int64_t k = 1; k < axes; ++k) rest += theta[k] * coordinate(line[axes - k], axes - k);
      const double slope = theta[0];
      for (int64_t i = 0; i < std::ssize(across); ++i)
        y[i * axes + row] = static_cast<Real>(slope * across[i] + rest);
    }
    y += std::ssize(across) * axes;
  } while (Advance(line, lines));
  return absl::OkStatus();
}

}  // namespace

PortableEntries GridKernels() {
  static constexpr PortableEntry kTable[] = {
      {"AffineGrid", InReal<AffineGrid<float>, AffineGrid<double>>},
      {"GridSample", InReal<GridSample<float>, GridSample<double>>},
  };
  return kTable;
}

}  // namespace octet::internal
