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
  Shape candidates;
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    if (scores[i] > limits.score_threshold) candidates.push_back(i);
  }
  std::ranges::stable_sort(candidates, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
  Shape kept;
  for (int64_t candidate : candidates) {
    if (std::ssize(kept) >= limits.most) break;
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
struct Sample {
  int64_t index[2];
  float weight[2];
};
using Bin = std::vector<Sample>;

// The samples of each bin along one axis of a region.
absl::StatusOr<std::vector<Bin>> SampleBins(const Operator& op, float begin, float end,
                                            int64_t bins, int64_t extent) {
  const bool half_pixel = op.String("coordinate_transformation_mode") != "output_half_pixel";
  const float scale = op.Float("spatial_scale", 1);
  const float start = begin * scale - (half_pixel ? 0.5F : 0);
  const float length = end * scale - begin * scale;
  const float size = (half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
  const int64_t ratio = op.Int("sampling_ratio");
  const float count = ratio > 0 ? static_cast<float>(ratio) : std::max(std::ceil(size), 0.0F);
  OCTET_REQUIRE(count <= kMaxSamples, "a bin needs ", count,
                " samples along an axis, over the limit of ", kMaxSamples);
  std::vector<Bin> all(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int i = 0; i < static_cast<int>(count); ++i) {
      float x =
          start + static_cast<float>(bin) * size + (static_cast<float>(i) + 0.5F) * size / count;
      Sample& sample = all[bin].emplace_back();
      if (!(x >= -1 && x <= static_cast<float>(extent))) continue;
      x = std::max(x, 0.0F);
      const int64_t low = std::min(static_cast<int64_t>(x), extent - 1);
      const float fraction = low == extent - 1 ? 0 : x - static_cast<float>(low);
      sample = {{low, std::min(low + 1, extent - 1)}, {1 - fraction, fraction}};
    }
  }
  return all;
}

// As ONNX defines it, the maximum is that of the weighted pixels, not of the interpolated samples.
float PoolBin(const float* plane, int64_t width, const Bin& rows, const Bin& columns,
              bool maximum) {
  if (rows.empty() || columns.empty()) return 0;
  float result = maximum ? kLowest : 0;
  for (const Sample& row : rows) {
    for (const Sample& column : columns) {
      for (int corner = 0; corner < 4; ++corner) {
        const float term = row.weight[corner / 2] * column.weight[corner % 2] *
                           plane[row.index[corner / 2] * width + column.index[corner % 2]];
        result = maximum ? std::max(result, term) : result + term;
      }
    }
  }
  return maximum ? result : result / static_cast<float>(rows.size() * columns.size());
}

absl::StatusOr<const float*> ImageAt(const Tensor& x, double index) {
  OCTET_REQUIRE(index >= 0 && index < static_cast<double>(x.shape()[0]), "batch index ", index,
                " is outside ", Describe(x));
  return x.data<float>() + static_cast<int64_t>(index) * Product(x.shape(), 1);
}

absl::Status RoiAlign(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& x = inputs[0].shape();
  const Shape& shape = outputs[0].shape();
  const bool maximum = op.String("mode") == "max";
  const auto* box = inputs[1].data<float>();
  auto* y = outputs[0].data<float>();
  for (int64_t index : ToInts(inputs[2])) {
    OCTET_ASSIGN_OR_RETURN(const float* plane, ImageAt(inputs[0], static_cast<double>(index)));
    OCTET_ASSIGN_OR_RETURN(const auto rows, SampleBins(op, box[1], box[3], shape[2], x[2]));
    OCTET_ASSIGN_OR_RETURN(const auto columns, SampleBins(op, box[0], box[2], shape[3], x[3]));
    for (int64_t c = 0; c < x[1]; ++c, plane += x[2] * x[3]) {
      for (const Bin& row : rows) {
        for (const Bin& column : columns) *y++ = PoolBin(plane, x[3], row, column, maximum);
      }
    }
    box += 4;
  }
  return absl::OkStatus();
}

// The pixels [first, second) of each bin along one axis of a region.
std::vector<std::pair<int64_t, int64_t>> PixelBins(float begin, float end, int64_t bins,
                                                   int64_t extent) {
  const float start = std::round(begin);
  const float size = std::max(std::round(end) - start + 1, 1.0F) / static_cast<float>(bins);
  const auto pixel = [&](float x) {
    return !(x > 0) ? 0 : x < static_cast<float>(extent) ? static_cast<int64_t>(x) : extent;
  };
  std::vector<std::pair<int64_t, int64_t>> all(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    all[bin] = {pixel(start + std::floor(static_cast<float>(bin) * size)),
                pixel(start + std::ceil(static_cast<float>(bin + 1) * size))};
  }
  return all;
}

absl::Status MaxRoiPool(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& x = inputs[0].shape();
  const Shape& shape = outputs[0].shape();
  const float scale = op.Float("spatial_scale", 1);
  auto* y = outputs[0].data<float>();
  for (int64_t region = 0; region < shape[0]; ++region) {
    const float* box = inputs[1].data<float>() + region * 5;
    OCTET_ASSIGN_OR_RETURN(const float* plane, ImageAt(inputs[0], box[0]));
    const auto rows = PixelBins(box[2] * scale, box[4] * scale, shape[2], x[2]);
    const auto columns = PixelBins(box[1] * scale, box[3] * scale, shape[3], x[3]);
    for (int64_t c = 0; c < x[1]; ++c, plane += x[2] * x[3]) {
      for (const auto& [top, bottom] : rows) {
        for (const auto& [left, right] : columns) {
          float largest = top < bottom && left < right ? kLowest : 0;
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
      {"MaxRoiPool", InFloat32<MaxRoiPool>},
      {"NonMaxSuppression", NonMaxSuppression},
      {"RoiAlign", InFloat32<RoiAlign>},
  };
  return kTable;
}

}  // namespace octet::internal
