#include "graph/ops/grid.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/base/rounding.h"
#include "graph/ops/resize.h"
#include "kernels/parallel.h"
#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

struct Tap {
  int64_t offset;
  float weight;
};

// The pixel that stands in for `index`; -1 for zero padding.
int64_t PadIndex(const GridSampling& sampling, int64_t index, int64_t extent) {
  if (index >= 0 && index < extent) return index;
  if (sampling.padding == GridSampling::kZeros) return -1;
  if (sampling.padding == GridSampling::kBorder || extent == 1) return index < 0 ? 0 : extent - 1;
  const int64_t period = 2 * (sampling.align_corners ? extent - 1 : extent);
  const int64_t phase = (index % period + period) % period;
  return phase < extent ? phase : period - phase - (sampling.align_corners ? 0 : 1);
}

// Appends to `refined` each of `taps`, spread along one more axis at `point` in [-1, 1].
void Refine(const GridSampling& sampling, const std::vector<Tap>& taps, float point, int64_t extent,
            std::vector<Tap>& refined) {
  constexpr float kFar = 1e15F;  // Still converts to an integer. NaN goes there too.
  const auto size = static_cast<float>(extent);
  float x = sampling.align_corners ? (point + 1) / 2 * (size - 1) : ((point + 1) * size - 1) / 2;
  x = x < kFar ? std::max(x, -kFar) : kFar;
  if (sampling.mode == GridSampling::kNearest) x = RoundHalfEven(x);
  const float whole = std::floor(x);
  const bool cubic = sampling.mode == GridSampling::kCubic;
  const int last = cubic ? 2 : sampling.mode == GridSampling::kLinear ? 1 : 0;
  for (int step = cubic ? -1 : 0; step <= last; ++step) {
    const int64_t index = PadIndex(sampling, static_cast<int64_t>(whole) + step, extent);
    if (index < 0) continue;
    const float distance = std::abs(x - whole - static_cast<float>(step));
    const float weight = cubic ? CubicWeight(distance, -0.75F) : 1 - distance;
    for (const Tap& tap : taps)
      refined.push_back({tap.offset * extent + index, tap.weight * weight});
  }
}

absl::Status GridSample(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const GridSampling sampling, ParseGridSampling(op));
  const Shape& x = inputs[0].shape();
  const int axes = inputs[0].rank() - 2;
  const int64_t plane = Product(x, 2);
  const int64_t points = Product(outputs[0].shape(), 2);
  ParallelFor(x[0] * points, 50 + 4.0 * static_cast<double>(x[1]),
              [&](int64_t begin, int64_t end, int) {
                std::vector<Tap> taps;
                std::vector<Tap> refined;
                for (int64_t i = begin; i < end; ++i) {
                  taps.assign(1, {0, 1});
                  for (int axis = 0; axis < axes; ++axis) {  // A point lists its last axis first.
                    refined.clear();
                    Refine(sampling, taps, inputs[1].data<float>()[(i + 1) * axes - 1 - axis],
                           x[2 + axis], refined);
                    taps.swap(refined);
                  }
                  const int64_t first = i / points * x[1];
                  float* y = outputs[0].data<float>() + i % points;
                  for (int64_t c = first; c < first + x[1]; ++c) {
                    float sum = 0;
                    for (const Tap& tap : taps)
                      sum += tap.weight * inputs[0].data<float>()[c * plane + tap.offset];
                    y[c * points] = sum;
                  }
                }
              });
  return absl::OkStatus();
}

absl::Status AffineGrid(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = outputs[0].shape();
  const int64_t axes = shape.back();
  const Shape points(shape.begin(), shape.end() - 1);
  const bool align_corners = op.Int("align_corners") != 0;
  auto* y = outputs[0].data<float>();
  Shape position(points.size());
  do {
    for (int64_t row = 0; row < axes; ++row) {
      const float* theta = inputs[0].data<float>() + (position[0] * axes + row) * (axes + 1);
      double sum = theta[axes];
      for (int64_t k = 0; k < axes; ++k) {
        const auto at = static_cast<double>(position[axes - k]);
        const auto extent = static_cast<double>(points[axes - k]);
        sum += theta[k] *
               ((align_corners ? 2 * at / std::max(extent - 1, 1.0) : (2 * at + 1) / extent) - 1);
      }
      *y++ = static_cast<float>(sum);
    }
  } while (Advance(position, points));
  return absl::OkStatus();
}

}  // namespace

PortableEntries GridKernels() {
  static constexpr PortableEntry kTable[] = {
      {"AffineGrid", InFloat32<AffineGrid>},
      {"GridSample", InFloat32<GridSample>},
  };
  return kTable;
}

}  // namespace octet::internal
