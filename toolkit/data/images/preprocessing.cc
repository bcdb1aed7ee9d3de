#include "toolkit/data/images/preprocessing.h"

#include <algorithm>
#include <cmath>

namespace octet::internal {
namespace {

constexpr int kImagenetSide = 224;
constexpr double kImagenetCropShare = 0.875;

struct Preset {
  std::string_view name;
  double divisor;
  std::vector<float> mean;
  std::vector<float> deviation;
};

absl::StatusOr<Preset> FindPreset(std::string_view name) {
  const Preset presets[] = {
      {"imagenet", 255, {0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}},
      {"unit", 255, {}, {}},
      {"signed", 255, {0.5F}, {0.5F}},
      {"raw", 1, {}, {}},
  };
  const Preset* found = std::ranges::find(presets, name, &Preset::name);
  OCTET_REQUIRE(found != std::end(presets),
                "images need the preprocessing that the model was trained with, and it is never "
                "guessed; give --preprocess imagenet, unit (0..1), signed (-1..1) or raw (0..255)",
                name.empty() ? "" : ", not ", name);
  return *found;
}

bool IsSet(ImageSize size) { return size.height != 0 || size.width != 0; }

std::vector<double> Sides(ImageSize size) {
  return {static_cast<double>(size.height),
          static_cast<double>(size.width != 0 ? size.width : size.height)};
}

// Empty unless the model fixes both sides.
std::vector<double> FixedSides(const ImageLayout& layout) {
  if (layout.height < 0 || layout.width < 0) return {};
  return {static_cast<double>(layout.height), static_cast<double>(layout.width)};
}

absl::StatusOr<Transforms> LetterboxSteps(const Preprocessing& settings,
                                          const ImageLayout& layout) {
  std::vector<double> sides = IsSet(settings.resize) ? Sides(settings.resize) : FixedSides(layout);
  OCTET_REQUIRE(!sides.empty(), "the model takes any size, so --letterbox needs --resize HxW");
  Transforms steps = {{"fit", sides}};
  sides.push_back(settings.pad_value);
  steps.push_back({settings.letterbox == Letterbox::kCenter ? "pad-center" : "pad", sides});
  if (IsSet(settings.crop)) steps.push_back({"crop", Sides(settings.crop)});
  return steps;
}

Transforms SizingSteps(const Preprocessing& settings, const ImageLayout& layout) {
  const bool imagenet = settings.preset == "imagenet";
  std::vector<double> sides = IsSet(settings.crop) ? Sides(settings.crop) : FixedSides(layout);
  Transforms steps;
  if (settings.resize.width != 0) {
    steps.push_back({"resize", Sides(settings.resize)});
    // A smaller image is an error to report, not one to hide in a black frame.
    if (!IsSet(settings.crop) && !sides.empty() &&
        (sides == steps[0].arguments || sides[0] > settings.resize.height ||
         sides[1] > settings.resize.width))
      sides.clear();
  } else if (IsSet(settings.resize)) {
    steps.push_back({"cover", Sides(settings.resize)});
    if (imagenet && sides.empty())
      sides.assign(2, std::round(settings.resize.height * kImagenetCropShare));
  } else if (imagenet) {
    if (sides.empty()) sides.assign(2, kImagenetSide);
    steps.push_back(
        {"cover",
         {std::floor(sides[0] / kImagenetCropShare), std::floor(sides[1] / kImagenetCropShare)}});
  } else if (!IsSet(settings.crop) && !sides.empty()) {
    return {{"resize", sides}};
  }
  if (!sides.empty()) steps.push_back({"crop", sides});
  return steps;
}

absl::StatusOr<Transforms> ValueSteps(const Preprocessing& settings, Preset preset,
                                      const Port& input, int64_t channels) {
  if (!settings.mean.empty()) preset.mean = settings.mean;
  if (!settings.std.empty()) preset.deviation = settings.std;
  OCTET_REQUIRE(
      preset.divisor == 1 || std::ranges::none_of(preset.mean, [](float x) { return x > 1; }),
      "--preprocess ", preset.name,
      " scales pixels to 0..1 before --mean is subtracted; "
      "for a mean in 0..255, use --preprocess raw");
  Transforms steps;
  if (preset.divisor != 1) steps.push_back({"divide", {preset.divisor}});
  for (const auto& [name, values] :
       {std::pair{"subtract", preset.mean}, {"divide", preset.deviation}}) {
    OCTET_REQUIRE(values.size() <= 1 || values.size() == channels, "input '", input.name, "' has ",
                  channels, " channels, but the mean or deviation has ", values.size(),
                  " values; give --mean and --std one value, or one per channel");
    if (!values.empty()) steps.push_back({name, {values.begin(), values.end()}});
  }
  OCTET_REQUIRE(IsFloat(input.dtype) || preset.divisor == 1, "input '", input.name, "' takes ",
                Name(input.dtype),
                ", which cannot hold scaled pixels; use --preprocess raw, with "
                "--resize and --crop as needed");
  return steps;
}

}  // namespace

absl::StatusOr<ImageLayout> LayoutOf(const Port& input) {
  const Shape shape = input.shape.value_or(Shape());
  if (shape.size() == 4) {
    if (shape[1] == 3 || (shape[1] == 1 && shape[3] != 3))
      return ImageLayout{shape[1], shape[2], shape[3]};
    if (shape[3] == 3 || shape[3] == 1) return ImageLayout{shape[3], shape[1], shape[2], true};
  } else if (shape.size() == 3) {
    if (shape[0] == 3) return ImageLayout{3, shape[1], shape[2], false, false};
    if (shape[2] == 3 || shape[2] == 1)
      return ImageLayout{shape[2], shape[0], shape[1], true, false};
    return ImageLayout{1, shape[1], shape[2], false, true, false};
  }
  return Invalid("input '", input.name, "' takes ", Describe(input),
                 ", which is not an image of 1 or 3 channels; give the data as .npy or .npz");
}

bool IsGiven(const Preprocessing& settings) { return settings != Preprocessing(); }

absl::StatusOr<Transforms> ResolvePreprocessing(const Preprocessing& settings, const Port& input) {
  OCTET_ASSIGN_OR_RETURN(const ImageLayout layout, LayoutOf(input));
  if (settings.preset.starts_with("v1")) {
    OCTET_REQUIRE(settings == Preprocessing{.preset = settings.preset},
                  "a preprocessing record is complete; leave out the other preprocessing options");
    return ParseRecord(settings.preset);
  }
  OCTET_ASSIGN_OR_RETURN(const Preset preset, FindPreset(settings.preset));
  OCTET_ASSIGN_OR_RETURN(const ResizeFilter filter, ParseResizeFilter(settings.interpolation));
  OCTET_ASSIGN_OR_RETURN(Transforms steps, settings.letterbox == Letterbox::kNone
                                               ? SizingSteps(settings, layout)
                                               : LetterboxSteps(settings, layout));
  OCTET_ASSIGN_OR_RETURN(const Transforms values,
                         ValueSteps(settings, preset, input, layout.channels));
  if (layout.channels == 1) steps.insert(steps.begin(), {"grey"});
  if (settings.bgr) steps.push_back({"bgr"});
  steps.insert(steps.end(), values.begin(), values.end());
  for (Transform& step : steps) {
    step.filter = filter;
    OCTET_RETURN_IF_ERROR(CheckTransform(step));
  }
  return steps;
}

Tensor ToModelLayout(const Tensor& pixels, const ImageLayout& layout) {
  Tensor result = pixels;
  Shape shape = pixels.shape();
  if (!layout.channels_last) {
    const int64_t area = shape[0] * shape[1];
    const int64_t channels = shape[2];
    shape = Permute(shape, {2, 0, 1});
    result = Tensor::Uninitialized(pixels.dtype(), shape);
    const auto transpose = [&](const auto* from, auto* to) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t i = 0; i < area; ++i) *to++ = from[i * channels + channel];
      }
    };
    if (pixels.dtype() == DType::kUint8) {
      transpose(pixels.data<uint8_t>(), result.data<uint8_t>());
    } else if (pixels.dtype() == DType::kUint16) {
      transpose(pixels.data<uint16_t>(), result.data<uint16_t>());
    } else {
      transpose(pixels.data<float>(), result.data<float>());
    }
  }
  // A lone channel's axis serves as the batch axis of NHW.
  if (layout.has_batch_axis && layout.has_channel_axis) shape.insert(shape.begin(), 1);
  return result.Reshaped(std::move(shape));
}

}  // namespace octet::internal
