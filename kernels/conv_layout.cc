#include "kernels/conv_layout.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graph/base/rounding.h"
#include "graph/base/status.h"

namespace octet::internal {

std::array<WindowAxis, 3> WindowAxes(const ConvSpec& spec) {
  std::array<WindowAxis, 3> axes;
  const Window& window = spec.window;
  const int rank = spec.input.rank() - 2;
  for (int i = 0; i < rank; ++i) {
    WindowAxis& axis = axes[3 - rank + i];
    if (i < window.rank()) {
      axis = {window.kernel[i], window.strides[i], window.dilations[i], window.pads_begin[i]};
    }
    axis.input = spec.input.shape[2 + i];
    axis.output = spec.output.shape[2 + i];
  }
  return axes;
}

WeightLayout::WeightLayout(const ConvSpec& spec)
    : inputs(spec.input_channels() / spec.groups),
      outputs(spec.output_channels() / spec.groups),
      taps(Product(spec.window.kernel)) {
  const bool input_major = spec.transposed || spec.weights_input_major;
  input_stride = input_major ? outputs * taps : taps;
  output_stride = input_major ? taps : inputs * taps;
}

std::string DescribeWeights(const ConvSpec& spec) {
  const std::vector<int32_t>& zero_points = spec.weight_quantization.zero_point;
  const bool symmetric = std::ranges::all_of(zero_points, [](int32_t zero) { return zero == 0; });
  return absl::StrCat(" groups ", spec.groups, " input stride ", WeightLayout(spec).input_stride,
                      " kernel ", ToString(spec.window.kernel), " zero points ",
                      symmetric ? "0" : absl::StrJoin(zero_points, ","));
}

Tensor DerivedWeights(const ConvSpec& spec, const std::string& layout, WeightCache& cache,
                      const std::function<Tensor()>& derive) {
  const auto entry = std::const_pointer_cast<Tensor>(cache.Get(spec.weights, layout, derive));
  return {entry->dtype(), entry->shape(), entry->data(), entry};
}

DynamicQuantization DynamicQuantization::OfRange(float low, float high) {
  const float scale = (high - low) / 255;
  if (scale == 0) return {};
  return {scale, RoundAndSaturate(-low / scale, 0, 0, 255)};
}

}  // namespace octet::internal
