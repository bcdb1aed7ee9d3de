// What the fused kernels between the layers compute. No operand is empty. Unless a spec says
// otherwise, each Format is float32 or quantized uint8.
#ifndef OCTET_KERNELS_SPECS_H_
#define OCTET_KERNELS_SPECS_H_

#include <vector>

#include "graph/ops/activation.h"
#include "graph/ops/window.h"
#include "kernels/format.h"

namespace octet::internal {

// Moves elements between any two layouts of one shape. With equal types and quantizations, any
// type is copied as it is. Otherwise it quantizes, dequantizes or requantizes.
struct CopySpec {
  Format from;
  Format to;
  bool flip_sign = false;  // Between int8 and uint8, instead: flips the top bit of each byte.
};

// output = activation(a op b). All have the output's shape; broadcast axes have stride 0.
// Kernel inputs: a, b.
struct ElementwiseSpec {
  enum Op { kFirst, kAdd, kSub, kMul, kDiv };  // kFirst has no b.

  Op op = kFirst;
  Format a;
  Format b;
  Activation activation;
  Format output;
};

// 2-D pooling between channels-last formats, each with its own PixelStride(). A global pool has a
// kernel as large as the input.
struct PoolSpec {
  enum Kind { kMax, kAverage, kAverageWithPadding };

  Kind kind = kMax;
  Window window;
  Format input;
  Format output;
};

// Nearest or bilinear 2-D resizing between channels-last formats.
struct ResizeSpec {
  // An output coordinate reads (1 - weight) of input coordinate `first`, and `weight` of `second`.
  struct Source {
    int32_t first;
    int32_t second;
    float weight;
  };

  std::vector<Source> rows;
  std::vector<Source> columns;
  Format input;
  Format output;
};

// Layer or RMS normalization of each row of a dense float32 [rows, width] input.
// Kernel outputs: float32, then uint8; either may be unwanted, and is then null.
struct NormSpec {
  int64_t rows = 0;
  int64_t width = 0;
  bool subtract_mean = true;
  float epsilon = 0;
  std::vector<float> scale;  // `width` entries each.
  std::vector<float> shift;
  bool float_output = true;
  Quantization quantized_output;  // Per tensor or per column; empty if unwanted.
};

// Softmax of each row of a dense float32 [rows, width] input, into the same.
struct SoftmaxSpec {
  int64_t rows = 0;
  int64_t width = 0;
};

// output = a b, in float32, for [batch..., M, K] and [batch..., K, N] of the output's rank. The
// inputs have any strides, and batch extents of 1 broadcast. The output is row-major.
struct MatMulSpec {
  Format a;
  Format b;
  Format output;
};

// output = softmax(scale * query key^T + mask) value. Inputs are float32, and the last axis of
// query, key, value and output has stride 1. Kernel inputs: query, key, value, mask.
struct AttentionSpec {
  Format query;   // [batch, heads, queries, depth]
  Format key;     // [batch, heads, keys, depth]
  Format value;   // [batch, heads, keys, value depth]
  Format mask;    // [batch, heads, queries, keys] with any strides; may be undefined.
  Format output;  // [batch, heads, queries, value depth]
  float scale = 1;
  // If not empty, the output is uint8: per tensor, or per head * value depth + column.
  Quantization output_quantization;
  // A row whose scores are all -infinity gives zeros, not NaN.
  bool zero_masked_rows = false;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SPECS_H_
