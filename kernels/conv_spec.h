// Convolutions and linear layers, with all that is fused into them.
#ifndef OCTET_KERNELS_CONV_SPEC_H_
#define OCTET_KERNELS_CONV_SPEC_H_

#include <vector>

#include "graph/ops/activation.h"
#include "graph/ops/window.h"
#include "kernels/format.h"

namespace octet::internal {

// For each output element of channel c:
//
//   sum = the sum of (input - its zero point) * (weight - its zero point)
//   y   = sum * input scale * weight scale + bias[c]
//   y   = activation(y + residual)     the residual here, unless residual_last
//   y   = y * post_scale[c] + post_shift[c] + residual
//
// and y is stored as `output` says. An int8 layer has uint8 input and int8 or uint8 weights, and
// its `sum` is exact; padding stands for the zero point. A float layer has no scales.
//
// A linear layer of M rows is a 1x1 convolution of a [1, K, M, 1] image. A 1-D window comes as
// 2-D, with a height of 1; 3-D stays 3-D.
//
// Kernel inputs: input, residual; then weights and bias if the weights have no data here.
struct ConvSpec {
  enum class Dynamic {
    kNo,
    // The input is float32 and the kernel quantizes it to uint8 as DynamicQuantizeLinear would:
    kPerRow,     // each row (pixel) on its own, so that it does not depend on the others;
    kPerTensor,  // or all together. Linear layers only.
  };

  // All three are channels-last, each with its own PixelStride(). Per-channel quantization is
  // along axis 1; an input has it only in a depthwise layer. The residual, which may be undefined,
  // and the output are float32 or uint8. An int32 output takes `sum` itself.
  Format input;
  Format residual;
  Format output;

  Window window;
  int64_t groups = 1;
  bool transposed = false;  // ConvTranspose.

  // As ONNX has them, so that their address identifies them: [O, I / groups, kernel...], for a
  // transposed layer [I, O / groups, kernel...], or for a linear layer [O, I] or [I, O].
  Tensor weights;
  bool weights_input_major = false;  // A linear layer's [I, O].
  Quantization weight_quantization;  // Per tensor, or per output channel.
  bool runtime_bias = false;         // With weights that have no data: float32 [O] follows them.
  bool bfloat16 = false;             // A float layer whose input and weights are exact in bfloat16.
  Dynamic dynamic = Dynamic::kNo;

  // Each is empty, or has one entry per output channel.
  std::vector<float> bias;
  std::vector<float> post_scale;
  std::vector<float> post_shift;
  Activation activation;
  bool residual_last = false;

  bool is_int8() const { return IsByte(weights.dtype()); }
  int64_t input_channels() const { return input.shape[1]; }
  int64_t output_channels() const { return output.shape[1]; }
  bool is_depthwise() const {
    return groups > 1 && groups == input_channels() && groups == output_channels();
  }
  int64_t multiply_adds() const {
    const Shape& image = transposed ? input.shape : output.shape;
    return image[0] * Product(image, 2) * weights.size();
  }
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_CONV_SPEC_H_
