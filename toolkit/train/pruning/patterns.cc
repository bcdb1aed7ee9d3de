#include "toolkit/train/pruning/patterns.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace octet::internal {
namespace {

constexpr int64_t kMaxPatternExtent = 1024;

// A weight as [outputs, inputs, taps], however it is stored.
struct WeightAxes {
  WeightAxes(const Shape& shape, int output_axis)
      : outputs(shape[output_axis]),
        inputs(shape[1 - output_axis]),
        taps(Product(shape, 2)),
        output_stride(output_axis == 0 ? inputs * taps : taps),
        input_stride(output_axis == 0 ? taps : outputs * taps) {}

  // Calls `visit` with the indices of each block of the given extents; those at an edge are short.
  void ForEachBlock(int64_t height, int64_t width,
                    const std::function<void(std::vector<int64_t>&)>& visit) const {
    std::vector<int64_t> block;
    for (int64_t top = 0; top < outputs; top += height) {
      for (int64_t column = 0; column < CeilDiv(inputs, width) * taps; ++column) {
        const int64_t left = column / taps * width;
        block.clear();
        for (int64_t o = top; o < std::min(outputs, top + height); ++o) {
          for (int64_t i = left; i < std::min(inputs, left + width); ++i)
            block.push_back(o * output_stride + i * input_stride + column % taps);
        }
        visit(block);
      }
    }
  }

  int64_t outputs, inputs, taps, output_stride, input_stride;
};

}  // namespace

absl::StatusOr<PrunePattern> ParsePrunePattern(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "channels")) return PrunePattern{.channels = true};
  const size_t cut = text.find_first_of("x:");
  int64_t first = 0;
  int64_t second = 0;
  const bool parsed = cut != std::string_view::npos &&
                      absl::SimpleAtoi(text.substr(0, cut), &first) &&
                      absl::SimpleAtoi(text.substr(cut + 1), &second);
  OCTET_REQUIRE(parsed && std::min(first, second) > 0 &&
                    std::max(first, second) <= kMaxPatternExtent &&
                    (text[cut] == 'x' || first < second),
                "unknown pruning pattern '", text,
                "'; give channels, a block such as 1x1 or 4x1, or N:M with N below M, up to ",
                kMaxPatternExtent);
  return text[cut] == 'x' ? PrunePattern{first, second} : PrunePattern{1, second, first};
}

std::vector<float> BlockMagnitudes(const Tensor& weight, int output_axis,
                                   const PrunePattern& pattern) {
  std::vector<float> sizes(weight.size());
  std::ranges::transform(weight.values<float>(), sizes.begin(),
                         [](float value) { return std::abs(value); });
  if (pattern.outputs * pattern.inputs == 1) return sizes;
  WeightAxes(weight.shape(), output_axis)
      .ForEachBlock(pattern.outputs, pattern.inputs, [&](std::vector<int64_t>& block) {
        if (pattern.keep > 0) {
          std::ranges::sort(block, std::less(), [&](int64_t i) { return std::pair(-sizes[i], i); });
          for (int64_t i = 0; i < std::min(pattern.keep, std::ssize(block)); ++i)
            sizes[block[i]] = INFINITY;
          return;
        }
        float sum = 0;
        for (int64_t i : block) sum += sizes[i];
        for (int64_t i : block) sizes[i] = sum / static_cast<float>(block.size());
      });
  return sizes;
}

Tensor MagnitudeMask(const Tensor& weight, int output_axis, const PrunePattern& pattern,
                     double sparsity) {
  const std::vector<float> sizes = BlockMagnitudes(weight, output_axis, pattern);
  auto missing =
      static_cast<int64_t>(std::ceil(sparsity * static_cast<double>(weight.size()) - 1e-6));
  float largest_dropped = -1;
  if (missing > 0) {
    std::vector<float> sorted = sizes;
    std::ranges::nth_element(sorted, sorted.begin() + missing - 1);
    largest_dropped = sorted[missing - 1];
  }
  Tensor mask = Tensor::Uninitialized(DType::kBool, weight.shape());
  bool* keep = mask.data<bool>();
  for (int64_t i = 0; i < mask.size(); ++i) {
    keep[i] = sizes[i] >= largest_dropped;
    missing -= keep[i] ? 0 : 1;
  }
  if (std::isinf(largest_dropped)) return mask;
  // Of equal ones, the first go.
  const PrunePattern unit = pattern.keep > 0 ? PrunePattern() : pattern;
  if (unit.outputs * unit.inputs == 1) {
    for (int64_t i = 0; missing > 0; ++i) {
      if (sizes[i] == largest_dropped) missing -= std::exchange(keep[i], false) ? 1 : 0;
    }
    return mask;
  }
  WeightAxes(weight.shape(), output_axis)
      .ForEachBlock(unit.outputs, unit.inputs, [&](std::vector<int64_t>& block) {
        if (missing <= 0 || sizes[block[0]] != largest_dropped) return;
        for (int64_t i : block) keep[i] = false;
        missing -= std::ssize(block);
      });
  return mask;
}

}  // namespace octet::internal
