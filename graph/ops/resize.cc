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
  double scale = 1;  // Rounded to float32, a quotient of two extents is as if computed in that.
  double roi_begin = 0;
  double roi_end = 1;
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
  for (int64_t extent : input) resize.axes.push_back({extent, extent});
  return resize;
}

absl::Status SetScale(double scale, float added_before_floor, Axis& axis) {
  axis.scale = scale;
  const float exact = static_cast<float>(scale) * static_cast<float>(axis.input);
  OCTET_REQUIRE(scale > 0 && exact <= static_cast<float>(kMaxTensorBytes), "scale ", scale,
                " is out of range");
  if (scale != 1) axis.output = static_cast<int64_t>(exact + added_before_floor);
  return absl::OkStatus();
}

absl::Status ApplySizes(const Shape& sizes, Resize& resize) {
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, sizes));
  std::vector<double> scales;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Axis& axis = resize.axes[resize.listed[i]];
    OCTET_REQUIRE(axis.input > 0 || sizes[i] == 0, "an empty axis cannot be enlarged");
    axis.output = sizes[i];
    if (axis.input > 0)
      axis.scale = static_cast<double>(sizes[i]) / static_cast<double>(axis.input);
    scales.push_back(axis.scale);
  }
  if (resize.policy == kStretch) return absl::OkStatus();
  const double scale =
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
  // ONNX Runtime and PyTorch copy the input if the scales are too small to change any extent.
  if (std::ranges::all_of(resize.axes,
                          [](const Axis& axis) { return axis.output == axis.input; })) {
    for (Axis& axis : resize.axes) axis.scale = 1;
  }
  return resize;
}

// float32 has the order of operations of the frameworks that models come from, since nearest is
// sensitive to the last bit.
template <typename Real>
Real SourceCoordinate(int transform, const Axis& axis, int64_t coordinate) {
  const auto x = static_cast<Real>(coordinate);
  const auto last = static_cast<Real>(axis.input - 1);
  const auto length = static_cast<Real>(axis.output);
  const auto scale = static_cast<Real>(axis.scale);
  const Real half = 0.5;
  switch (transform) {
    case kHalfPixelSymmetric:
      return (last + 1) / 2 * (1 - length / static_cast<Real>(axis.scale * (last + 1))) +
             (x + half) / scale - half;
    case kPyTorchHalfPixel:
      return axis.output > 1 ? (x + half) / scale - half : 0;
    case kAlignCorners:
      return axis.output > 1 ? x * last / (length - 1) : 0;
    case kAsymmetric:
      return x / scale;
    case kHalfPixelForNearest:
      return (x + half) / scale;
    case kCrop: {
      const auto begin = static_cast<Real>(axis.roi_begin);
      const auto end = static_cast<Real>(axis.roi_end);
      return axis.output > 1 ? begin * last + x * (end - begin) * last / (length - 1)
                             : (begin + end) * last / 2;
    }
    default:
      return (x + half) / scale - half;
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

template <typename Real>
struct Filter {
  bool cubic;
  Real cubic_coefficient;
  bool exclude_outside;
  Real sharpness;  // Below 1, antialiasing stretches the filter.
};

template <typename Real>
void AppendFilterTaps(const Filter<Real>& filter, Real source, int64_t extent,
                      ResizeTapsOf<Real>& taps) {
  const int64_t first = static_cast<int64_t>(std::floor(source)) - taps.width / 2 + 1;
  Real sum = 0;
  for (int64_t i = first; i < first + taps.width; ++i) {
    const Real distance = std::abs(static_cast<Real>(i) - source) * filter.sharpness;
    Real weight = filter.cubic ? CubicWeight(distance, filter.cubic_coefficient)
                               : std::max(1 - distance, Real{0});
    if (filter.exclude_outside && (i < 0 || i >= extent)) weight = 0;
    taps.index.push_back(std::clamp<int64_t>(i, 0, extent - 1));
    taps.weight.push_back(weight);
    sum += weight;
  }
  if (sum == 0 || (!filter.exclude_outside && filter.sharpness == 1)) return;
  for (Real& weight : std::span(taps.weight).last(taps.width)) weight /= sum;
}

template <typename Real>
absl::StatusOr<ResizeTapsOf<Real>> AxisTaps(const Operator& op, const Resize& resize,
                                            const Axis& axis) {
  ResizeTapsOf<Real> taps;
  if (axis.output == 0) return taps;
  const bool untouched = axis.scale == 1 && axis.roi_begin == 0 && axis.roi_end == 1;
  const bool single = untouched || resize.mode == kNearest;
  const Filter<Real> filter{resize.mode == kCubic, op.Float("cubic_coeff_a", -0.75F),
                            op.Int("exclude_outside") != 0,
                            op.Int("antialias") != 0 ? std::min<Real>(axis.scale, 1) : 1};
  const double width = single ? 1 : 2 * std::ceil((filter.cubic ? 2 : 1) / filter.sharpness);
  OCTET_REQUIRE(width * static_cast<double>(axis.output) <= kMaxTaps, "resizing an axis from ",
                axis.input, " to ", axis.output, " is over the limit of ", kMaxTaps, " weights");
  taps.width = static_cast<int>(width);
  for (int64_t i = 0; i < axis.output; ++i) {
    Real source = SourceCoordinate<Real>(resize.transform, axis, i);
    const bool inside = source >= 0 && source <= static_cast<Real>(axis.input - 1);
    if (resize.transform == kCrop && !untouched && !inside) {
      taps.outside.push_back(i);
      source = 0;
    }
    if (single) {
      const int64_t nearest =
          untouched ? i
                    : static_cast<int64_t>(Nearest(resize.rounding, static_cast<float>(source)));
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

template <typename Real>
absl::StatusOr<std::vector<ResizeTapsOf<Real>>> ParseResizeTaps(const Operator& op, Inputs inputs) {
  OCTET_ASSIGN_OR_RETURN(Resize resize, ParseResize(op, inputs));
  if (resize.transform == kCrop) {
    OCTET_REQUIRE(HasData(inputs[1]), "the values of roi are not known");
    const Tensor region = Cast(inputs[1], DType::kFloat64);
    const auto* roi = region.data<double>();
    for (size_t i = 0; i < resize.listed.size(); ++i) {
      resize.axes[resize.listed[i]].roi_begin = roi[i];
      resize.axes[resize.listed[i]].roi_end = roi[i + resize.listed.size()];
    }
  }
  std::vector<ResizeTapsOf<Real>> all;
  for (const Axis& axis : resize.axes) {
    OCTET_ASSIGN_OR_RETURN(all.emplace_back(), AxisTaps<Real>(op, resize, axis));
  }
  return all;
}

template absl::StatusOr<std::vector<ResizeTapsOf<float>>> ParseResizeTaps(const Operator&, Inputs);
template absl::StatusOr<std::vector<ResizeTapsOf<double>>> ParseResizeTaps(const Operator&, Inputs);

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
