// Random int8 layers, a plain loop that computes them, and a harness that runs their kernels.
#ifndef OCTET_TESTS_KERNELS_INT8_LAYERS_H_
#define OCTET_TESTS_KERNELS_INT8_LAYERS_H_

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

struct LayerShape {
  int64_t inputs = 8;  // Channels per group.
  int64_t outputs = 8;
  Shape image = {1, 1};
  Shape kernel = {1, 1};
  // These hold along every axis.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  int64_t groups = 1;
  int64_t batch = 1;
  bool transposed = false;
  int64_t gap = 0;  // Unused elements after each pixel of each operand.
};

enum class WeightKind {
  kSafeQuads,  // Shrunk just enough for SaturationGroups of size 4,
  kSafePairs,  // or of size 2.
  kFullRange,
  kUnsignedWithZeroPoints,
};

struct Layer {
  ConvSpec spec;
  Tensor input;  // Flat, like the residual.
  Tensor residual;
};

// With random weights, input and zero point, and an int32 output.
Layer RandomLayer(std::mt19937& random, const LayerShape& shape, WeightKind weights);

// Gives a layer a bias, and scales that spread its values over about [-4, 4]. `residual` may be
// undefined.
void AddEpilogue(std::mt19937& random, DType output, DType residual, Layer& layer);

// The outputs by conv_spec.h's definition, as [pixel][channel]. Levels are not rounded.
std::vector<double> PlainOutputs(const Layer& layer);

using KernelMaker = std::function<KernelOr(const ConvSpec&, const KernelContext&)>;

struct Outcome {
  std::string kernel;
  std::vector<double> outputs;
};

// Fails the test if the kernel writes between its output's pixels, or past it or its scratch.
Outcome RunLayer(const Layer& layer, const KernelMaker& make, KernelContext context = {});

// Sums must be exact, floats close, and levels the nearest unless two are almost equally near.
testing::AssertionResult MatchesPlainLoop(const Layer& layer, const std::vector<double>& outputs);

}  // namespace octet::internal

#endif  // OCTET_TESTS_KERNELS_INT8_LAYERS_H_
