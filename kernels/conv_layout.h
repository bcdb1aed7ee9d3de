// Where a convolution's weights and pixels lie, in terms common to all ranks and layouts.
#ifndef OCTET_KERNELS_CONV_LAYOUT_H_
#define OCTET_KERNELS_CONV_LAYOUT_H_

#include <array>
#include <cstdint>

#include "kernels/conv_spec.h"
#include "kernels/weight_cache.h"

namespace octet::internal {

// One spatial axis of a window.
struct WindowAxis {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;  // At the beginning.
  int64_t input = 1;
  int64_t output = 1;

  // The input coordinate that a tap reads; it may lie in the padding.
  int64_t SourceOf(int64_t index, int64_t tap) const {
    return index * stride - pad + tap * dilation;
  }
  bool Contains(int64_t source) const { return source >= 0 && source < input; }
};

// Depth, height and width. The axes that the layer lacks have extent 1.
std::array<WindowAxis, 3> WindowAxes(const ConvSpec& spec);

// A tap is a position in the kernel, counted in row-major order.
struct WeightLayout {
  explicit WeightLayout(const ConvSpec& spec);

  // The index of a weight; `output` and `input` count within the group.
  int64_t Index(int64_t group, int64_t output, int64_t input, int64_t tap) const {
    return group * inputs * outputs * taps + output * output_stride + input * input_stride + tap;
  }

  int64_t inputs;   // Channels per group.
  int64_t outputs;  // Channels per group.
  int64_t taps;
  int64_t input_stride;
  int64_t output_stride;
};

// An int8 or uint8 weight.
inline int WeightAt(const void* weights, DType dtype, int64_t index) {
  return dtype == DType::kInt8 ? static_cast<const int8_t*>(weights)[index]
                               : static_cast<const uint8_t*>(weights)[index];
}

// The scale and zero point at `index`; 1 and 0 where none is given, as for ConvInteger.
inline float ScaleOrOne(const Quantization& quantization, int64_t index) {
  return quantization.scale.empty() ? 1 : quantization.ScaleAt(index);
}
inline int32_t ZeroPointOrZero(const Quantization& quantization, int64_t index) {
  return quantization.zero_point.empty() ? 0 : quantization.ZeroPointAt(index);
}

// Names all that packed weights depend on but the tensor and the packing, for the WeightCache.
std::string DescribeWeights(const ConvSpec& spec);

// Weights that `derive` makes of the layer's own, once for all shapes. They keep their entry in the
// cache alive, so that other shapes find the same address.
Tensor DerivedWeights(const ConvSpec& spec, const std::string& layout, WeightCache& cache,
                      const std::function<Tensor()>& derive);

// How DynamicQuantizeLinear maps a range that includes 0 to uint8.
struct DynamicQuantization {
  static DynamicQuantization OfRange(float low, float high);

  float scale = 1;
  int32_t zero_point = 0;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_CONV_LAYOUT_H_
