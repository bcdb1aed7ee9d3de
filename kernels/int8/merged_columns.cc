#include "kernels/int8/merged_columns.h"

#include <memory>
#include <vector>

#include "kernels/conv_layout.h"

namespace octet::internal {
namespace {

bool CanMerge(const ConvSpec& spec) {
  if (!spec.transposed || spec.groups != 1 || spec.window.rank() != 2) return false;
  const WindowAxis x = WindowAxes(spec)[2];
  return x.kernel > 1 && x.kernel == x.stride && x.dilation == 1 && x.pad == 0 &&
         x.output == x.input * x.stride && !spec.residual.defined() &&
         spec.output.PixelStride() == spec.output_channels();
}

// From [input][output][row][column] to [input][column][output][row].
Tensor MoveColumnsOutward(const Tensor& weights) {
  const Shape& shape = weights.shape();
  Tensor moved =
      Tensor::Uninitialized(weights.dtype(), {shape[0], shape[3] * shape[1], shape[2], 1});
  const int64_t run = shape[1] * shape[2];
  uint8_t* to = moved.data<uint8_t>();
  for (int64_t input = 0; input < shape[0]; ++input) {
    for (int64_t column = 0; column < shape[3]; ++column) {
      const uint8_t* from = weights.data<uint8_t>() + input * run * shape[3] + column;
      for (int64_t i = 0; i < run; ++i) *to++ = from[i * shape[3]];
    }
  }
  return moved;
}

}  // namespace

std::optional<ConvSpec> MergeOutputColumns(const ConvSpec& spec, WeightCache& cache) {
  if (!CanMerge(spec)) return std::nullopt;
  const int64_t channels = spec.output_channels();
  const int64_t columns = spec.window.kernel[1];
  ConvSpec merged = spec;
  merged.window.kernel[1] = merged.window.strides[1] = 1;
  merged.window.output[1] = spec.window.input[1];
  const Shape& output = spec.output.shape;
  merged.output = Format::ChannelsLast(
      spec.output.dtype, {output[0], columns * channels, output[2], output[3] / columns});
  merged.output.quantization = spec.output.quantization;

  const auto repeat = [&](auto&... lists) {
    const auto repeat_one = [&](auto& list) {
      if (std::ssize(list) != channels) return;
      list.resize(columns * channels);
      for (size_t i = channels; i < list.size(); ++i) list[i] = list[i - channels];
    };
    (repeat_one(lists), ...);
  };
  repeat(merged.bias, merged.post_scale, merged.post_shift);
  for (Quantization* each : {&merged.weight_quantization, &merged.output.quantization}) {
    repeat(each->scale, each->zero_point, each->offset);
  }

  merged.weights = DerivedWeights(spec, "merged columns", cache,
                                  [&] { return MoveColumnsOutward(spec.weights); });
  return merged;
}

}  // namespace octet::internal
