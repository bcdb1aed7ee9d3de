#include "graph/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "graph/base/limits.h"
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

// Each in the order of its names in ParseOptions.
enum Mode { kNearest, kLinear, kCubic };
enum Transform {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPyTorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelForNearest,
  kCrop,
};
enum Rounding { kPreferFloor, kPreferCeil, kFloor, kCeil };
enum Policy { kStretch, kNotLarger, kNotSmaller };

constexpr int64_t kMaxTaps = int64_t{1} << 28;

struct Axis {
  int64_t input = 0;
  int64_t output = 0;
  float scale = 1;
  float exact_output = 0;  // Before rounding.
  float roi_begin = 0;
  float roi_end = 1;
};

struct Resize {
  int mode = kNearest;
  int transform = kHalfPixel;
  int rounding = kPreferFloor;
  int policy = kStretch;
  Shape listed;  // The axes that roi, scales and sizes speak of.
  std::vector<Axis> axes;
};

absl::StatusOr<Resize> ParseOptions(const Operator& op, const Shape& input) {
  Resize resize;
  OCTET_ASSIGN_OR_RETURN(resize.mode, ParseChoice(op, "mode", {"nearest", "linear", "cubic"}));
  OCTET_ASSIGN_OR_RETURN(
      resize.transform,
      ParseChoice(op, "coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  OCTET_ASSIGN_OR_RETURN(resize.rounding,
                         ParseChoice(op, "nearest_mode",
                                     {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  OCTET_ASSIGN_OR_RETURN(resize.policy, ParseChoice(op, "keep_aspect_ratio_policy",
                                                    {"stretch", "not_larger", "not_smaller"}));
  const auto rank = static_cast<int>(input.size());
  OCTET_ASSIGN_OR_RETURN(resize.listed, NormalizeAxes(op.Ints("axes", AllAxes(rank)), rank));
  for (int64_t extent : input)
    resize.axes.push_back({extent, extent, 1, static_cast<float>(extent)});
  return resize;
}

absl::Status SetScale(float scale, float added_before_floor, Axis& axis) {
  axis.scale = scale;
  axis.exact_output = scale * static_cast<float>(axis.input);
  OCTET_REQUIRE(scale > 0 && axis.exact_output <= static_cast<float>(kMaxTensorBytes), "scale ",
                scale, " is out of range");
  if (scale != 1) axis.output = static_cast<int64_t>(axis.exact_output + added_before_floor);
  return absl::OkStatus();
}

absl::Status ApplySizes(const Shape& sizes, Resize& resize) {
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, sizes));
  std::vector<float> scales;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Axis& axis = resize.axes[resize.listed[i]];
    OCTET_REQUIRE(axis.input > 0 || sizes[i] == 0, "an empty axis cannot be enlarged");
    axis.output = sizes[i];
    axis.exact_output = static_cast<float>(sizes[i]);
    if (axis.input > 0) axis.scale = axis.exact_output / static_cast<float>(axis.input);
    scales.push_back(axis.scale);
  }
  if (resize.policy == kStretch) return absl::OkStatus();
  const float scale =
      resize.policy == kNotLarger ? std::ranges::min(scales) : std::ranges::max(scales);
  for (int64_t listed : resize.listed) {
    Axis& axis = resize.axes[listed];
    axis.output = axis.input;
    OCTET_RETURN_IF_ERROR(SetScale(scale, 0.5F, axis));
  }
  return absl::OkStatus();
}

absl::StatusOr<Resize> ParseResize(const Operator& op, Inputs inputs) {
  OCTET_ASSIGN_OR_RETURN(Resize resize, ParseOptions(op, inputs[0].shape()));
  const auto count = static_cast<int64_t>(resize.listed.size());
  const Tensor& scales = inputs[2];
  const Tensor& sizes = inputs[3];
  OCTET_REQUIRE((scales.size() > 0) != (sizes.size() > 0),
                "exactly one of scales and sizes is needed");
  const Tensor& given = scales.size() > 0 ? scales : sizes;
  OCTET_RETURN_IF_ERROR(RequireShape(given, {count}, "scales or sizes"));
  OCTET_REQUIRE(HasData(given), "the values of scales or sizes are not known");
  OCTET_REQUIRE(resize.transform != kCrop || inputs[1].size() == 2 * count,
                "tf_crop_and_resize needs a roi of ", 2 * count, " values");
  if (sizes.size() > 0) {
    OCTET_RETURN_IF_ERROR(ApplySizes(ToInts(sizes), resize));
    return resize;
  }
  const std::vector<float> values = ToFloats(scales);
  for (int64_t i = 0; i < count; ++i)
    OCTET_RETURN_IF_ERROR(SetScale(values[i], 0, resize.axes[resize.listed[i]]));
  return resize;
}

// In float32, like the frameworks that models come from: nearest is sensitive to the last bit.
float SourceCoordinate(int transform, const Axis& axis, int64_t coordinate) {
  const auto x = static_cast<float>(coordinate);
  const auto last = static_cast<float>(axis.input - 1);
  switch (transform) {
    case kHalfPixelSymmetric:
      return (last + 1) / 2 * (1 - static_cast<float>(axis.output) / axis.exact_output) +
             (x + 0.5F) / axis.scale - 0.5F;
    case kPyTorchHalfPixel:
      return axis.output > 1 ? (x + 0.5F) / axis.scale - 0.5F : 0;
    case kAlignCorners:
      return axis.output > 1 ? x * last / (axis.exact_output - 1) : 0;
    case kAsymmetric:
      return x / axis.scale;
    case kHalfPixelForNearest:
      return (x + 0.5F) / axis.scale;
    case kCrop:
      if (axis.output == 1) return (axis.roi_begin + axis.roi_end) * last / 2;
      return axis.roi_begin * last +
             x * (axis.roi_end - axis.roi_begin) * last / static_cast<float>(axis.output - 1);
    default:
      return (x + 0.5F) / axis.scale - 0.5F;
  }
}

float Nearest(int rounding, float x) {
  switch (rounding) {
    case kPreferFloor:
      return std::ceil(x - 0.5F);
    case kPreferCeil:
      return std::floor(x + 0.5F);
    case kFloor:
      return std::floor(x);
    default:
      return std::ceil(x);
  }
}

struct Filter {
  bool cubic;
  float cubic_coefficient;
  bool exclude_outside;
  float sharpness;  // Below 1, antialiasing stretches the filter.
};

void AppendFilterTaps(const Filter& filter, float source, int64_t extent, ResizeTaps& taps) {
  const int64_t first = static_cast<int64_t>(std::floor(source)) - taps.width / 2 + 1;
  float sum = 0;
  for (int64_t i = first; i < first + taps.width; ++i) {
    const float distance = std::abs(static_cast<float>(i) - source) * filter.sharpness;
    float weight = filter.cubic ? CubicWeight(distance, filter.cubic_coefficient)
                                : std::max(1 - distance, 0.0F);
    if (filter.exclude_outside && (i < 0 || i >= extent)) weight = 0;
    taps.index.push_back(std::clamp<int64_t>(i, 0, extent - 1));
    taps.weight.push_back(weight);
    sum += weight;
  }
  if (sum == 0 || (!filter.exclude_outside && filter.sharpness == 1)) return;
  for (float& weight : std::span(taps.weight).last(taps.width)) weight /= sum;
}

absl::StatusOr<ResizeTaps> AxisTaps(const Operator& op, const Resize& resize, const Axis& axis) {
  ResizeTaps taps;
  if (axis.output == 0) return taps;
  const bool untouched = axis.scale == 1 && axis.roi_begin == 0 && axis.roi_end == 1;
  const bool single = untouched || resize.mode == kNearest;
  const Filter filter{resize.mode == kCubic, op.Float("cubic_coeff_a", -0.75F),
                      op.Int("exclude_outside") != 0,
                      op.Int("antialias") != 0 ? std::min(axis.scale, 1.0F) : 1};
  const double width = single ? 1 : 2 * std::ceil((filter.cubic ? 2 : 1) / filter.sharpness);
  OCTET_REQUIRE(width * static_cast<double>(axis.output) <= kMaxTaps, "resizing an axis from ",
                axis.input, " to ", axis.output, " is over the limit of ", kMaxTaps, " weights");
  taps.width = static_cast<int>(width);
  for (int64_t i = 0; i < axis.output; ++i) {
    float source = SourceCoordinate(resize.transform, axis, i);
    const bool inside = source >= 0 && source <= static_cast<float>(axis.input - 1);
    if (resize.transform == kCrop && !untouched && !inside) {
      taps.outside.push_back(i);
      source = 0;
    }
    if (single) {
      const int64_t nearest =
          untouched ? i : static_cast<int64_t>(Nearest(resize.rounding, source));
      taps.index.push_back(std::clamp<int64_t>(nearest, 0, axis.input - 1));
      taps.weight.push_back(1);
    } else {
      AppendFilterTaps(filter, source, axis.input, taps);
    }
  }
  return taps;
}

absl::Status InferResize(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Resize resize, ParseResize(op, inputs));
  Shape shape;
  for (const Axis& axis : resize.axes) shape.push_back(axis.output);
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape)});
}

}  // namespace

float CubicWeight(float distance, float a) {
  const float x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

absl::StatusOr<std::vector<ResizeTaps>> ParseResizeTaps(const Operator& op, Inputs inputs) {
  OCTET_ASSIGN_OR_RETURN(Resize resize, ParseResize(op, inputs));
  if (resize.transform == kCrop) {
    OCTET_REQUIRE(HasData(inputs[1]), "the values of roi are not known");
    const std::vector<float> roi = ToFloats(inputs[1]);
    for (size_t i = 0; i < resize.listed.size(); ++i) {
      resize.axes[resize.listed[i]].roi_begin = roi[i];
      resize.axes[resize.listed[i]].roi_end = roi[i + resize.listed.size()];
    }
  }
  std::vector<ResizeTaps> all;
  for (const Axis& axis : resize.axes) {
    OCTET_ASSIGN_OR_RETURN(all.emplace_back(), AxisTaps(op, resize, axis));
  }
  return all;
}

Definitions ResizeDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Resize", 1, 4, 1, InferResize,
       "antialias:int axes:ints coordinate_transformation_mode:string cubic_coeff_a:float "
       "exclude_outside:int extrapolation_value:float keep_aspect_ratio_policy:string mode:string "
       "nearest_mode:string",
       0b1100},
  };
  return kTable;
}

}  // namespace octet::internal
