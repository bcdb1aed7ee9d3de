#include "toolkit/data/images/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "toolkit/data/images/decode.h"

namespace octet::internal {
namespace {

// Bytes are filtered in fixed point, with this many bits after the point.
constexpr int kFractionBits = 22;

// The source pixels that make one target pixel.
struct Window {
  int64_t first = 0;
  std::vector<double> weights;
};

double FilterWeight(ResizeFilter filter, double distance) {
  const double x = std::abs(distance);
  if (filter == ResizeFilter::kBilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

Window WindowAt(int64_t position, int64_t from, int64_t to, ResizeFilter filter) {
  const double scale = static_cast<double>(from) / to;
  const double centre = (position + 0.5) * scale;
  const double stretch = std::max(scale, 1.0);
  const double radius = (filter == ResizeFilter::kBicubic ? 2 : 1) * stretch;
  Window window{std::max<int64_t>(std::floor(centre - radius + 0.5), 0)};
  const int64_t end = std::min<int64_t>(std::floor(centre + radius + 0.5), from);
  double sum = 0;
  for (int64_t x = window.first; x < end; ++x) {
    sum += window.weights.emplace_back(FilterWeight(filter, (x - centre + 0.5) * (1 / stretch)));
  }
  for (double& weight : window.weights) weight /= sum;
  return window;
}

struct BytePixels {
  using Pixel = uint8_t;
  using Sum = int32_t;
  static Sum Weight(double weight) { return std::lround(weight * (1 << kFractionBits)); }
  static Pixel Finish(Sum sum) {
    return std::clamp((sum + (1 << (kFractionBits - 1))) >> kFractionBits, 0, 255);
  }
};

struct DeepPixels {
  using Pixel = uint16_t;
  using Sum = double;
  static Sum Weight(double weight) { return weight; }
  static Pixel Finish(Sum sum) { return static_cast<Pixel>(std::clamp(sum + 0.5, 0.0, 65535.0)); }
};

struct FloatPixels {
  using Pixel = float;
  using Sum = double;
  static Sum Weight(double weight) { return weight; }
  static Pixel Finish(Sum sum) { return static_cast<float>(sum); }
};

template <typename Pixels>
void FilterAxis(const Tensor& source, size_t axis, ResizeFilter filter, Tensor& target) {
  using Pixel = typename Pixels::Pixel;
  const int64_t outer = Product(source.shape(), 0, axis);
  const int64_t inner = Product(source.shape(), axis + 1);
  const int64_t from = source.shape()[axis];
  const int64_t to = target.shape()[axis];
  std::vector<typename Pixels::Sum> weights;
  for (int64_t position = 0; position < to; ++position) {
    const Window window = WindowAt(position, from, to, filter);
    weights.resize(window.weights.size());
    std::ranges::transform(window.weights, weights.begin(), Pixels::Weight);
    for (int64_t line = 0; line < outer; ++line) {
      const Pixel* in = source.data<Pixel>() + (line * from + window.first) * inner;
      Pixel* out = target.data<Pixel>() + (line * to + position) * inner;
      for (int64_t i = 0; i < inner; ++i) {
        typename Pixels::Sum sum = 0;
        for (size_t tap = 0; tap < weights.size(); ++tap) sum += weights[tap] * in[tap * inner + i];
        out[i] = Pixels::Finish(sum);
      }
    }
  }
}

// Pillow adds up its steps, except in 16-bit images, and their rounding decides the ties.
void PickNearest(const Tensor& source, size_t axis, Tensor& target) {
  const int64_t outer = Product(source.shape(), 0, axis);
  const int64_t bytes =
      Product(source.shape(), axis + 1) * static_cast<int64_t>(SizeOf(source.dtype()));
  const int64_t from = source.shape()[axis];
  const int64_t to = target.shape()[axis];
  const double step = static_cast<double>(from) / to;
  double centre = step / 2;
  for (int64_t position = 0; position < to; ++position, centre += step) {
    if (source.dtype() == DType::kUint16) centre = (position + 0.5) * step;
    const int64_t nearest = std::min(static_cast<int64_t>(centre), from - 1);
    for (int64_t line = 0; line < outer; ++line) {
      std::copy_n(source.data<char>() + (line * from + nearest) * bytes, bytes,
                  target.data<char>() + (line * to + position) * bytes);
    }
  }
}

absl::StatusOr<Tensor> ResizeAxis(const Tensor& image, size_t axis, int64_t extent,
                                  ResizeFilter filter) {
  Shape shape = image.shape();
  if (std::exchange(shape[axis], extent) == extent) return image;
  OCTET_ASSIGN_OR_RETURN(Tensor resized,
                         AllocateImage(shape[0], shape[1], shape[2], image.dtype()));
  if (filter == ResizeFilter::kNearest) {
    PickNearest(image, axis, resized);
  } else if (image.dtype() == DType::kUint8) {
    FilterAxis<BytePixels>(image, axis, filter, resized);
  } else if (image.dtype() == DType::kUint16) {
    FilterAxis<DeepPixels>(image, axis, filter, resized);
  } else {
    FilterAxis<FloatPixels>(image, axis, filter, resized);
  }
  return resized;
}

}  // namespace

absl::StatusOr<Tensor> ResizeImage(const Tensor& image, int64_t height, int64_t width,
                                   ResizeFilter filter) {
  OCTET_ASSIGN_OR_RETURN(const Tensor narrowed, ResizeAxis(image, 1, width, filter));
  return ResizeAxis(narrowed, 0, height, filter);
}

}  // namespace octet::internal
