#include "quant/algorithms/patches.h"

#include <random>

#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// One position from each of `count` equal stretches.
std::vector<int64_t> PickPositions(int64_t positions, int64_t count, uint64_t seed) {
  std::minstd_rand random(seed % std::minstd_rand::modulus);
  std::vector<int64_t> picked(std::min(count, positions));
  const auto size = static_cast<int64_t>(picked.size());
  for (int64_t i = 0; i < size; ++i) {
    const int64_t first = positions * i / size;
    picked[i] = first + static_cast<int64_t>(random() % (positions * (i + 1) / size - first));
  }
  return picked;
}

// Where one tap of one output pixel reads, in an image of these strides; negative in the padding,
// and between the pixels that a transposed convolution spreads out.
int64_t OffsetOfTap(const Window& window, const Shape& strides, int64_t pixel, int64_t tap,
                    bool transposed) {
  int64_t offset = 0;
  for (int axis = window.rank() - 1; axis >= 0; --axis) {
    const int64_t place = pixel % window.output[axis];
    const int64_t reach =
        tap % window.kernel[axis] * window.dilations[axis] - window.pads_begin[axis];
    const int64_t step = window.strides[axis];
    if (transposed && (place - reach) % step != 0) return -1;
    const int64_t at = transposed ? (place - reach) / step : place * step + reach;
    if (at < 0 || at >= window.input[axis]) return -1;
    offset += at * strides[axis + 2];
    pixel /= window.output[axis];
    tap /= window.kernel[axis];
  }
  return offset;
}

}  // namespace

void PickRows(const Tensor& values, int64_t count, uint64_t seed,
              absl::FunctionRef<void(std::span<const float>)> take) {
  const AxisSplit split(values.shape(), 1);
  std::vector<float> row(split.extent);
  for (const int64_t line : PickPositions(split.lines(), count, seed)) {
    const float* first = values.data<float>() + split.LineStart(line);
    for (int64_t c = 0; c < split.extent; ++c) row[c] = first[c * split.inner];
    take(row);
  }
}

TappedImages::TappedImages(const Tap& tap) : values_(tap.stored.data<float>()) {
  const Shape inverse = InversePermutation(tap.order);
  shape_ = Permute(tap.stored.shape(), inverse);
  strides_ = Permute(DenseStrides(tap.stored.shape()), inverse);
}

std::vector<TappedImages::Position> TappedImages::Pick(const Window& window, const Batch& call,
                                                       int64_t count, uint64_t seed) const {
  const int64_t pixels = Product(window.output);
  const int64_t images = CeilDiv(shape_[0] * call.samples, call.samples + call.padding);
  std::vector<Position> positions;
  for (const int64_t position : PickPositions(images * pixels, count, seed))
    positions.push_back({position / pixels, position % pixels});
  return positions;
}

void TappedImages::AddWindow(const Window& window, Position position, float share,
                             std::span<float> patch, bool transposed) const {
  const float* image = values_ + position.image * strides_[0];
  const int64_t taps = Product(window.kernel);
  for (int64_t k = 0; k < taps; ++k) {
    const int64_t offset = OffsetOfTap(window, strides_, position.pixel, k, transposed);
    for (int64_t c = 0; c < shape_[1] && offset >= 0; ++c)
      patch[c * taps + k] += share * image[offset + c * strides_[1]];
  }
}

}  // namespace octet::internal
