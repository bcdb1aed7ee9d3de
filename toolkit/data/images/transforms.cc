#include "toolkit/data/images/transforms.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graph/base/rounding.h"
#include "toolkit/data/images/decode.h"

namespace octet::internal {
namespace {

constexpr std::string_view kRecordVersion = "v1";
constexpr size_t kMaxSteps = 64;
constexpr double kMaxSide = 65536;
constexpr std::array<std::string_view, 3> kFilterNames = {"bilinear", "bicubic", "nearest"};

int64_t Height(const Transform& step) { return static_cast<int64_t>(step.arguments[0]); }
int64_t Width(const Transform& step) { return static_cast<int64_t>(step.arguments[1]); }

absl::Status ResizeTo(int64_t height, int64_t width, ResizeFilter filter, Picture& picture) {
  const double x = static_cast<double>(width) / picture.width();
  const double y = static_cast<double>(height) / picture.height();
  OCTET_ASSIGN_OR_RETURN(const Tensor pixels, ResizeImage(picture.pixels, height, width, filter));
  picture = {pixels, picture.scale_x * x, picture.scale_y * y, picture.shift_x * x,
             picture.shift_y * y};
  return absl::OkStatus();
}

absl::Status Resize(const Transform& step, Picture& picture) {
  return ResizeTo(Height(step), Width(step), step.filter, picture);
}

// The other side is rounded down, as in torchvision and YOLOX.
template <bool kCover>
absl::Status ResizeKeepingRatio(const Transform& step, Picture& picture) {
  int64_t height = Height(step);
  int64_t width = Width(step);
  if ((height * picture.width() > width * picture.height()) == kCover) {
    width = std::max<int64_t>(height * picture.width() / picture.height(), 1);
  } else {
    height = std::max<int64_t>(width * picture.height() / picture.width(), 1);
  }
  return ResizeTo(height, width, step.filter, picture);
}

// Puts the picture's top left corner at (top, left) of a canvas, and cuts off what sticks out.
absl::Status Place(const Transform& step, int64_t top, int64_t left, double fill,
                   Picture& picture) {
  const int64_t height = Height(step);
  const int64_t width = Width(step);
  const DType dtype = picture.pixels.dtype();
  OCTET_ASSIGN_OR_RETURN(Tensor canvas, AllocateImage(height, width, picture.channels(), dtype));
  if (dtype == DType::kUint8) {
    std::ranges::fill(canvas.values<uint8_t>(), static_cast<uint8_t>(std::clamp(fill, 0.0, 255.0)));
  } else if (dtype == DType::kUint16) {
    std::ranges::fill(canvas.values<uint16_t>(),
                      static_cast<uint16_t>(std::clamp(fill, 0.0, 65535.0)));
  } else {
    std::ranges::fill(canvas.values<float>(), static_cast<float>(fill));
  }
  const int64_t pixel_bytes = picture.channels() * static_cast<int64_t>(SizeOf(dtype));
  const int64_t x = std::max<int64_t>(left, 0);
  const int64_t columns = std::min(width, left + picture.width()) - x;
  for (int64_t y = std::max<int64_t>(top, 0); y < std::min(height, top + picture.height()); ++y) {
    std::copy_n(
        picture.pixels.data<char>() + ((y - top) * picture.width() + x - left) * pixel_bytes,
        columns * pixel_bytes, canvas.data<char>() + (y * width + x) * pixel_bytes);
  }
  picture.pixels = std::move(canvas);
  picture.shift_x += left;
  picture.shift_y += top;
  return absl::OkStatus();
}

// As in torchvision: a cut is rounded half to even, and a margin down.
int64_t CentredAt(int64_t canvas, int64_t extent) {
  const int64_t margin = canvas - extent;
  return margin < 0 ? static_cast<int64_t>(RoundHalfEven(margin / 2.0)) : margin / 2;
}

absl::Status Centre(const Transform& step, Picture& picture) {
  return Place(step, CentredAt(Height(step), picture.height()),
               CentredAt(Width(step), picture.width()),
               step.arguments.size() > 2 ? step.arguments[2] : 0, picture);
}

absl::Status Pad(const Transform& step, Picture& picture) {
  return Place(step, 0, 0, step.arguments[2], picture);
}

absl::Status Cut(int64_t top, int64_t left, int64_t height, int64_t width, Picture& picture) {
  return Place({"", {static_cast<double>(height), static_cast<double>(width)}}, -top, -left, 0,
               picture);
}

absl::Status CropShare(const Transform& step, Picture& picture) {
  const auto margin = [&](int64_t side) {
    return std::min(static_cast<int64_t>(static_cast<double>(side) *
                                         (1 - static_cast<float>(step.arguments[0])) / 2),
                    (side - 1) / 2);
  };
  const int64_t top = margin(picture.height());
  const int64_t left = margin(picture.width());
  return Cut(top, left, picture.height() - 2 * top, picture.width() - 2 * left, picture);
}

class Chance {
 public:
  Chance(const Transform& step, const Picture& picture) {
    const auto* bytes = picture.pixels.data<uint8_t>();
    const auto mix = [](uint64_t hash, uint8_t byte) { return hash * 31 + byte; };
    const uint64_t seed = std::accumulate(step.name.begin(), step.name.end(), uint64_t{0}, mix);
    engine_.seed(std::accumulate(bytes, bytes + picture.pixels.bytes(), seed, mix));
  }
  int64_t UpTo(int64_t most) { return static_cast<int64_t>(engine_() % (most + 1)); }
  // The bounds have the precision of a record.
  double Between(float low, float high) {
    return low + (high - low) * 0x1p-64 * static_cast<double>(engine_());
  }

 private:
  std::mt19937_64 engine_;
};

absl::Status CutAnywhere(int64_t height, int64_t width, Chance& chance, Picture& picture) {
  OCTET_REQUIRE(height <= picture.height() && width <= picture.width(),
                "the image is smaller than the random crop; resize it first");
  const int64_t top = chance.UpTo(picture.height() - height);
  return Cut(top, chance.UpTo(picture.width() - width), height, width, picture);
}

absl::Status RandomCrop(const Transform& step, Picture& picture) {
  Chance chance(step, picture);
  return CutAnywhere(Height(step), Width(step), chance, picture);
}

absl::Status RandomResizedCrop(const Transform& step, Picture& picture) {
  Chance chance(step, picture);
  const std::vector<float> bounds(step.arguments.begin() + 2, step.arguments.end());
  const double area = chance.Between(bounds[0], bounds[1]) *
                      static_cast<double>(picture.height() * picture.width());
  const double ratio = std::exp(chance.Between(std::log(bounds[2]), std::log(bounds[3])));
  const auto side = [](double square, int64_t most) {
    return static_cast<int64_t>(
        std::clamp(std::round(std::sqrt(square)), 1.0, static_cast<double>(most)));
  };
  OCTET_RETURN_IF_ERROR(CutAnywhere(side(area / ratio, picture.height()),
                                    side(area * ratio, picture.width()), chance, picture));
  return Resize(step, picture);
}

template <bool kSideways>
absl::Status RandomFlip(const Transform& step, Picture& picture) {
  if (Chance(step, picture).UpTo(1) == 0) return absl::OkStatus();
  picture.pixels = Clone(picture.pixels);
  const int64_t count = kSideways ? picture.width() : picture.height();
  const int64_t runs = kSideways ? picture.height() : 1;
  const int64_t size = static_cast<int64_t>(picture.pixels.bytes()) / runs / count;
  for (int64_t run = 0; run < runs; ++run) {
    char* start = picture.pixels.data<char>() + run * count * size;
    for (int64_t i = 0; i < count / 2; ++i)
      std::swap_ranges(start + i * size, start + (i + 1) * size, start + (count - 1 - i) * size);
  }
  (kSideways ? picture.scale_x : picture.scale_y) *= -1;
  double& shift = kSideways ? picture.shift_x : picture.shift_y;
  shift = static_cast<double>(count) - shift;
  return absl::OkStatus();
}

// ITU-R 601 luma, in Pillow's fixed point.
template <typename Pixel>
void ToLuma(const Tensor& colours, Tensor& grey) {
  const auto* rgb = colours.data<Pixel>();
  for (Pixel& luma : grey.values<Pixel>()) {
    luma = (rgb[0] * 19595U + rgb[1] * 38470U + rgb[2] * 7471U + 0x8000) >> 16;
    rgb += 3;
  }
}

absl::Status Grey(const Transform&, Picture& picture) {
  const DType dtype = picture.pixels.dtype();
  OCTET_REQUIRE(picture.channels() == 3 && !IsFloat(dtype), "the step 'grey' must come first");
  Tensor grey = Tensor::Uninitialized(dtype, {picture.height(), picture.width(), 1});
  (dtype == DType::kUint8 ? ToLuma<uint8_t> : ToLuma<uint16_t>)(picture.pixels, grey);
  picture.pixels = std::move(grey);
  return absl::OkStatus();
}

absl::Status ReverseChannels(const Transform&, Picture& picture) {
  if (picture.channels() != 3) return absl::OkStatus();
  picture.pixels = Clone(picture.pixels);
  const size_t size = SizeOf(picture.pixels.dtype());
  char* bytes = picture.pixels.data<char>();
  for (size_t red = 0; red < picture.pixels.bytes(); red += 3 * size) {
    std::swap_ranges(bytes + red, bytes + red + size, bytes + red + 2 * size);
  }
  return absl::OkStatus();
}

template <typename Operation>
absl::Status Arithmetic(const Transform& step, Picture& picture) {
  const int64_t count = std::ssize(step.arguments);
  OCTET_REQUIRE(count == 1 || count == picture.channels(), "the step '", step.name, "' has ", count,
                " values for ", picture.channels(), " channels; give one, or one per channel");
  Tensor result = Tensor::Uninitialized(DType::kFloat32, picture.pixels.shape());
  CastInto(picture.pixels, result);
  const std::span<float> values = result.values<float>();
  for (int64_t channel = 0; channel < count; ++channel) {
    const auto operand = static_cast<float>(step.arguments[channel]);
    for (size_t i = channel; i < values.size(); i += count)
      values[i] = Operation()(values[i], operand);
  }
  picture.pixels = std::move(result);
  return absl::OkStatus();
}

enum class Takes { kNothing, kSize, kSizeAndFilter, kSizeAndFill, kSizeAndRanges, kShare, kValues };

struct Kind {
  std::string_view name;
  Takes takes;
  absl::Status (*apply)(const Transform&, Picture&);
};

constexpr Kind kKinds[] = {
    {"resize", Takes::kSizeAndFilter, Resize},
    {"cover", Takes::kSizeAndFilter, ResizeKeepingRatio<true>},
    {"fit", Takes::kSizeAndFilter, ResizeKeepingRatio<false>},
    {"crop", Takes::kSize, Centre},
    {"pad", Takes::kSizeAndFill, Pad},
    {"pad-center", Takes::kSizeAndFill, Centre},
    {"crop-share", Takes::kShare, CropShare},
    {"random-crop", Takes::kSize, RandomCrop},
    {"random-resized-crop", Takes::kSizeAndRanges, RandomResizedCrop},
    {"random-flip-x", Takes::kNothing, RandomFlip<true>},
    {"random-flip-y", Takes::kNothing, RandomFlip<false>},
    {"grey", Takes::kNothing, Grey},
    {"bgr", Takes::kNothing, ReverseChannels},
    {"subtract", Takes::kValues, Arithmetic<std::minus<>>},
    {"multiply", Takes::kValues, Arithmetic<std::multiplies<>>},
    {"divide", Takes::kValues, Arithmetic<std::divides<>>},
};

const Kind* KindOf(const Transform& step) {
  const Kind* kind = std::ranges::find(kKinds, step.name, &Kind::name);
  return kind == std::end(kKinds) ? nullptr : kind;
}

bool ArgumentsSuit(Takes takes, const std::vector<double>& values) {
  const auto is_float = [](double x) { return std::abs(x) <= std::numeric_limits<float>::max(); };
  const auto is_side = [](double x) { return x >= 1 && x <= kMaxSide && x == std::floor(x); };
  if (!std::ranges::all_of(values, is_float)) return false;
  if (takes == Takes::kNothing) return values.empty();
  if (takes == Takes::kValues) return !values.empty();
  if (takes == Takes::kShare) return values.size() == 1 && values[0] > 0 && values[0] <= 1;
  if (takes == Takes::kSizeAndRanges) {
    return values.size() == 6 && is_side(values[0]) && is_side(values[1]) &&
           std::ranges::all_of(values, [](double x) { return static_cast<float>(x) > 0; });
  }
  return values.size() == (takes == Takes::kSizeAndFill ? 3 : 2) && is_side(values[0]) &&
         is_side(values[1]);
}

std::string ToText(const Transform& step) {
  std::string text = step.name;
  for (double argument : step.arguments) {
    char digits[32];
    const char* end = std::to_chars(digits, std::end(digits), static_cast<float>(argument)).ptr;
    absl::StrAppend(&text, " ", std::string_view(digits, end));
  }
  const Kind* kind = KindOf(step);
  if (kind && (kind->takes == Takes::kSizeAndFilter || kind->takes == Takes::kSizeAndRanges)) {
    absl::StrAppend(&text, " ", kFilterNames[static_cast<size_t>(step.filter)]);
  }
  return text;
}

absl::StatusOr<Transform> ParseStep(std::string_view text) {
  Transform step;
  for (std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (step.name.empty()) {
      step.name = word;
    } else if (double number = 0; absl::SimpleAtod(word, &number)) {
      step.arguments.push_back(number);
    } else {
      OCTET_ASSIGN_OR_RETURN(step.filter, ParseResizeFilter(word));
    }
  }
  OCTET_RETURN_IF_ERROR(CheckTransform(step));
  return step;
}

// Steps that scale to 0..1 or 0..2 are written for bytes, up to and including their division.
Transforms ForDeepPixels(Transforms steps) {
  constexpr double kCountsPerLevel = 65535.0 / 255;
  const auto first_arithmetic = std::ranges::find_if(
      steps, [](const Transform& step) { return KindOf(step)->takes == Takes::kValues; });
  if (first_arithmetic == steps.end() || first_arithmetic->name != "divide" ||
      (first_arithmetic->arguments != std::vector<double>{255} &&
       first_arithmetic->arguments != std::vector<double>{127.5}))
    return steps;
  first_arithmetic->arguments[0] *= kCountsPerLevel;
  for (Transform& step : std::span(steps.begin(), first_arithmetic)) {
    if (KindOf(step)->takes == Takes::kSizeAndFill) step.arguments[2] *= kCountsPerLevel;
  }
  return steps;
}

}  // namespace

absl::Status CheckTransform(const Transform& transform) {
  const Kind* kind = KindOf(transform);
  OCTET_REQUIRE(kind, "there is no preprocessing step '", transform.name, "'");
  const bool divides_by_zero =
      transform.name == "divide" && std::ranges::count(transform.arguments, 0) > 0;
  OCTET_REQUIRE(ArgumentsSuit(kind->takes, transform.arguments) && !divides_by_zero,
                "the preprocessing step '", ToText(transform), "' is not valid; sizes are 1 to ",
                kMaxSide, ", values are finite and divisors are not 0");
  return absl::OkStatus();
}

absl::Status ApplyTransforms(const Transforms& transforms, Picture& picture) {
  for (const Transform& step : transforms) OCTET_RETURN_IF_ERROR(CheckTransform(step));
  const bool is_deep = picture.pixels.dtype() == DType::kUint16;
  for (const Transform& step : is_deep ? ForDeepPixels(transforms) : transforms)
    OCTET_RETURN_IF_ERROR(KindOf(step)->apply(step, picture));
  return absl::OkStatus();
}

Transforms WithoutRandomness(const Transforms& transforms) {
  Transforms steady;
  for (const Transform& step : transforms) {
    if (!step.name.starts_with("random-")) {
      steady.push_back(step);
    } else if (step.name.ends_with("crop")) {
      const std::vector<double> size = {step.arguments[0], step.arguments[1]};
      if (step.name == "random-resized-crop") steady.push_back({"cover", size, step.filter});
      steady.push_back({"crop", size});
    }
  }
  return steady;
}

std::string ToRecord(const Transforms& transforms) {
  std::string record(kRecordVersion);
  for (const Transform& step : transforms) absl::StrAppend(&record, "; ", ToText(step));
  return record;
}

absl::StatusOr<Transforms> ParseRecord(std::string_view record) {
  const std::vector<std::string_view> parts = absl::StrSplit(record, ';');
  OCTET_REQUIRE(parts[0] == kRecordVersion, "the preprocessing record is not of version ",
                kRecordVersion, "; give --preprocess, or use a newer Octet");
  OCTET_REQUIRE(parts.size() <= kMaxSteps + 1, "the preprocessing has over ", kMaxSteps, " steps");
  Transforms transforms;
  for (std::string_view part : std::span(parts).subspan(1)) {
    OCTET_ASSIGN_OR_RETURN(transforms.emplace_back(), ParseStep(part));
  }
  return transforms;
}

absl::StatusOr<ResizeFilter> ParseResizeFilter(std::string_view name) {
  const auto* found = std::ranges::find(kFilterNames, name);
  OCTET_REQUIRE(found != kFilterNames.end(), "there is no interpolation '", name,
                "'; use bilinear, bicubic or nearest");
  return static_cast<ResizeFilter>(found - kFilterNames.begin());
}

}  // namespace octet::internal
