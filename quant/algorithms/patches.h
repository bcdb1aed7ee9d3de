// Choosing and reading the input patches that a layer multiplies.
#ifndef OCTET_QUANT_ALGORITHMS_PATCHES_H_
#define OCTET_QUANT_ALGORITHMS_PATCHES_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/plan/run_options.h"
#include "graph/ops/window.h"
#include "quant/samples/dataset.h"

namespace octet::internal {

// Gives `take` up to `count` rows, spread evenly, of values that are [outer, channels, inner].
void PickRows(const Tensor& values, int64_t count, uint64_t seed,
              absl::FunctionRef<void(std::span<const float>)> take);

// The input of a convolution, in whatever order it is stored. It is valid as long as the tap.
class TappedImages {
 public:
  struct Position {
    int64_t image;
    int64_t pixel;  // Of the output.
  };

  explicit TappedImages(const Tap& tap);

  const Shape& shape() const { return shape_; }
  Shape sides() const { return {shape_.begin() + 2, shape_.end()}; }

  // Up to `count`, spread evenly over the images that do not only pad the call.
  std::vector<Position> Pick(const Window& window, const Batch& call, int64_t count,
                             uint64_t seed) const;

  // Adds a share of what that output reads to `patch`, which is [channels, taps].
  void AddWindow(const Window& window, Position position, float share, std::span<float> patch,
                 bool transposed = false) const;

 private:
  const float* values_;
  Shape shape_;
  Shape strides_;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_PATCHES_H_
