// Operators on boxes and regions of interest.
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();

// The most samples that RoiAlign takes along one axis of one bin.
constexpr int64_t kMaxSamples = 1 << 16;

struct Box {
  float low[2];
  float high[2];

  float Area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

Box ReadBox(const float* values, bool centered) {
  Box box{};
  for (int i = 0; i < 2; ++i) {
    box.low[i] = centered ? values[i] - values[i + 2] / 2 : std::min(values[i], values[i + 2]);
    box.high[i] = centered ? values[i] + values[i + 2] / 2 : std::max(values[i], values[i + 2]);
  }
  return box;
}

bool Overlaps(const Box& a, const Box& b, float threshold) {
  float shared = 1;
  for (int i = 0; i < 2; ++i)
    shared *= std::max(std::min(a.high[i], b.high[i]) - std::max(a.low[i], b.low[i]), 0.0F);
  return shared > 0 && shared / (a.Area() + b.Area() - shared) > threshold;
}

struct Suppression {
  int64_t most;
  float overlap_threshold;
  float score_threshold;
};

Shape SelectBoxes(const Suppression& limits, const std::vector<Box>& boxes, const float* scores) {
  // A heap, since the first few candidates often suffice.
  std::vector<std::pair<float, int64_t>> candidates;
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    if (scores[i] > limits.score_threshold) candidates.emplace_back(scores[i], -i);
  }
  std::ranges::make_heap(candidates);
  Shape kept;
  for (; !candidates.empty() && std::ssize(kept) < limits.most; candidates.pop_back()) {
    std::ranges::pop_heap(candidates);
    const int64_t candidate = -candidates.back().second;
    const auto suppresses = [&](int64_t other) {
      return Overlaps(boxes[candidate], boxes[other], limits.overlap_threshold);
    };
    if (std::ranges::none_of(kept, suppresses)) kept.push_back(candidate);
  }
  return kept;
}

absl::Status NonMaxSuppression(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[1].shape();
  OCTET_REQUIRE(shape.size() == 3 && inputs[0].shape() == Shape({shape[0], shape[2], 4}), "boxes ",
                Describe(inputs[0]), " and scores ", Describe(inputs[1]), " do not match");
  for (int i = 2; i < 5; ++i)
    OCTET_REQUIRE(inputs[i].size() <= 1, "input ", i, " must be a scalar");
  const Suppression limits{inputs[2].size() == 1 ? ToInts(inputs[2])[0] : 0,
                           inputs[3].size() == 1 ? ToFloats(inputs[3])[0] : 0,
                           inputs[4].size() == 1 ? ToFloats(inputs[4])[0] : kLowest};
  const Tensor corners = Cast(inputs[0], DType::kFloat32);
  const Tensor scores = Cast(inputs[1], DType::kFloat32);
  const bool centered = op.Int("center_point_box") != 0;
  Shape selected;
  for (int64_t image = 0; image < shape[0] && scores.size() > 0; ++image) {
    std::vector<Box> boxes(shape[2]);
    for (int64_t i = 0; i < shape[2]; ++i)
      boxes[i] = ReadBox(corners.data<float>() + (image * shape[2] + i) * 4, centered);
    for (int64_t label = 0; label < shape[1]; ++label) {
      const float* row = scores.data<float>() + (image * shape[1] + label) * shape[2];
      for (int64_t box : SelectBoxes(limits, boxes, row))
        selected.insert(selected.end(), {image, label, box});
    }
  }
  outputs[0] = MakeTensor({std::ssize(selected) / 3, 3}, selected);
  return absl::OkStatus();
}

// Linear interpolation between two pixels of one axis.
template <typename Real>
struct Sample {
  int64_t index[2];
  Real weight[2];
};
template <typename Real>
using Bin = std::vector<Sample<Real>>;

// The samples of each bin along one axis of a region.
template <typename Real>
absl::StatusOr<std::vector<Bin<Real>>> SampleBins(const Operator& op, Real begin, Real end,
                                                  int64_t bins, int64_t extent) {
  const bool half_pixel = op.String("coordinate_transformation_mode") != "output_half_pixel";
  const Real scale = op.Float("spatial_scale", 1);
  const Real start = begin * scale - (half_pixel ? Real{0.5} : 0);
  const Real length = end * scale - begin * scale;
  const Real size = (half_pixel ? length : std::max(length, Real{1})) / static_cast<Real>(bins);
  const int64_t ratio = op.Int("sampling_ratio");
  const Real count = ratio > 0 ? static_cast<Real>(ratio) : std::max(std::ceil(size), Real{0});
  OCTET_REQUIRE(count <= kMaxSamples, "a bin needs ", count,
                " samples along an axis, over the limit of ", kMaxSamples);
  std::vector<Bin<Real>> all(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int i = 0; i < static_cast<int>(count); ++i) {
      Real x =
          start + static_cast<Real>(bin) * size + (static_cast<Real>(i) + Real{0.5}) * size / count;
      Sample<Real>& sample = all[bin].emplace_back();
      if (!(x >= -1 && x <= static_cast<Real>(extent))) continue;
      x = std::max(x, Real{0});
      const int64_t low = std::min(static_cast<int64_t>(x), extent - 1);
      const Real fraction = low == extent - 1 ? 0 : x - static_cast<Real>(low);
      sample = {{low, std::min(low + 1, extent - 1)}, {1 - fraction, fraction}};
    }
  }
  return all;
}

// As ONNX defines it, the maximum is that of the weighted pixels, not of the interpolated samples.
template <typename Real>
Real PoolBin(const Real* plane, int64_t width, const Bin<Real>& rows, const Bin<Real>& columns,
             bool maximum) {
  if (rows.empty() || columns.empty()) return 0;
  Real result = maximum ? kLowest : 0;
  for (const Sample<Real>& row : rows) {
    const Real* upper = plane + row.index[0] * width;
    const Real* lower = plane + row.index[1] * width;
    for (const Sample<Real>& column : columns) {
      const Real terms[] = {row.weight[0] * column.weight[0] * upper[column.index[0]],
                            row.weight[0] * column.weight[1] * upper[column.index[1]],
                            row.weight[1] * column.weight[0] * lower[column.index[0]],
                            row.weight[1] * column.weight[1] * lower[column.index[1]]};
      result = maximum ? std::max({result, terms[0], terms[1], terms[2], terms[3]})
                       : result + ((terms[0] + terms[1]) + (terms[2] + terms[3]));
    }
  }
  return maximum ? result : result / static_cast<Real>(rows.size() * columns.size());
}

template <typename Real>
absl::StatusOr<const Real*> ImageAt(const Tensor& x, double index) {
  OCTET_REQUIRE(index >= 0 && index < static_cast<double>(x.shape()[0]), "batch index ", index,
                " is outside ", Describe(x));
  return x.data<Real>() + static_cast<int64_t>(index) * Product(x.shape(), 1);
}

template <typename Real>
absl::Status RoiAlign(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& x = inputs[0].shape();
  const Shape& shape = outputs[0].shape();
  const bool maximum = op.String("mode") == "max";
  const auto* box = inputs[1].data<Real>();
  auto* y = outputs[0].data<Real>();
  for (int64_t index : ToInts(inputs[2])) {
    OCTET_ASSIGN_OR_RETURN(const Real* plane, ImageAt<Real>(inputs[0], static_cast<double>(index)));
    OCTET_ASSIGN_OR_RETURN(const auto rows, SampleBins(op, box[1], box[3], shape[2], x[2]));
    OCTET_ASSIGN_OR_RETURN(const auto columns, SampleBins(op, box[0], box[2], shape[3], x[3]));
    for (int64_t c = 0; c < x[1]; ++c, plane += x[2] * x[3]) {
      for (const Bin<Real>& row : rows) {
        for (const Bin<Real>& column : columns) *y++ = PoolBin(plane, x[3], row, column, maximum);
      }
    }
    box += 4;
  }
  return absl::OkStatus();
}

// The pixels [first, second) of each bin along one axis of a region.
template <typename Real>
std::vector<std::pair<int64_t, int64_t>> PixelBins(Real begin, Real end, int64_t bins,
                                                   int64_t extent) {
  const Real start = std::round(begin);
  const Real size = std::max(std::round(end) - start + 1, Real{1}) / static_cast<Real>(bins);
  const auto pixel = [&](Real x) {
    return !(x > 0) ? 0 : x < static_cast<Real>(extent) ? static_cast<int64_t>(x) : extent;
  };
  std::vector<std::pair<int64_t, int64_t>> all(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    all[bin] = {pixel(start + std::floor(static_cast<Real>(bin) * size)),
                pixel(start + std::ceil(static_cast<Real>(bin + 1) * size))};
  }
  return all;
}

template <typename Real>
absl::Status MaxRoiPool(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& x = inputs[0].shape();
  const Shape& shape = outputs[0].shape();
  const Real scale = op.Float("spatial_scale", 1);
  auto* y = outputs[0].data<Real>();
  for (int64_t region = 0; region < shape[0]; ++region) {
    const Real* box = inputs[1].data<Real>() + region * 5;
    OCTET_ASSIGN_OR_RETURN(const Real* plane, ImageAt<Real>(inputs[0], box[0]));
    const auto rows = PixelBins(box[2] * scale, box[4] * scale, shape[2], x[2]);
    const auto columns = PixelBins(box[1] * scale, box[3] * scale, shape[3], x[3]);
    for (int64_t c = 0; c < x[1]; ++c, plane += x[2] * x[3]) {
      for (const auto& [top, bottom] : rows) {
        for (const auto& [left, right] : columns) {
          Real largest = top < bottom && left < right ? kLowest : 0;
          for (int64_t i = top; i < bottom && left < right; ++i)
            largest = std::max(largest,
                               std::ranges::max(std::span(plane + i * x[3] + left, right - left)));
          *y++ = largest;
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries DetectionKernels() {
  static constexpr PortableEntry kTable[] = {
      {"MaxRoiPool", InReal<MaxRoiPool<float>, MaxRoiPool<double>>},
      {"NonMaxSuppression", NonMaxSuppression},
      {"RoiAlign", InReal<RoiAlign<float>, RoiAlign<double>>},
  };
  return kTable;
}

}  // namespace octet::internal
