#include "kernels/glue/elementwise_tiling.h"

namespace octet::internal {
namespace {

// Shorter rows would leave most of a vector idle.
constexpr int64_t kMinimumWidth = 8;

Shape ChannelStrides(const Format& format) {
  if (format.quantization.per_tensor()) return {};
  Shape strides(format.rank());
  strides[format.quantization.axis] = 1;
  return strides;
}

}  // namespace

Tiling TileElementwise(const ElementwiseSpec& spec, int64_t tile_elements) {
  // Bytes are cheaper to transpose than floats, so quantizing comes first.
  const bool quantizes =
      spec.op == ElementwiseSpec::kFirst && !spec.a.quantized() && spec.output.quantized();
  return {spec.output.shape,
          {spec.output.strides, spec.a.strides, spec.b.strides, ChannelStrides(spec.output),
           ChannelStrides(spec.a), ChannelStrides(spec.b)},
          {.tile_elements = tile_elements,
           .tensors = kTensors,
           .leader = quantizes ? kA : kOutput,
           .minimum_width = kMinimumWidth}};
}

}  // namespace octet::internal
