#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/float/conv.h"
#include "kernels/selection/unfold.h"
#include "tests/kernels/glue/harness.h"

namespace octet::internal {
namespace {

struct Geometry {
  int64_t images = 1;
  int64_t groups = 1;
  int64_t inputs;  // Per group.
  int64_t outputs;
  bool transposed = false;
  Window window;

  // `size` is about the extent of the smaller of the input and the output.
  void AddAxis(Dice& dice, int64_t size, int64_t kernel, int64_t stride, int64_t dilation) {
    const int64_t reach = (kernel - 1) * dilation + 1;
    const int64_t before = dice.Int(0, reach / 2);
    const int64_t after = dice.Int(0, (reach - 1) / 2);
    const int64_t large = (size - 1) * stride + reach - before - after + dice.Int(0, stride - 1);
    const int64_t extent = std::max<int64_t>(large, 1);
    window.kernel.push_back(kernel);
    window.strides.push_back(stride);
    window.dilations.push_back(dilation);
    window.pads_begin.push_back(before);
    window.pads_end.push_back(after);
    window.input.push_back(transposed ? size : extent);
    window.output.push_back(transposed ? extent : (extent + before + after - reach) / stride + 1);
  }
};

std::vector<float> RandomFloats(Dice& dice, int64_t count, float range) {
  std::vector<float> values(count);
  for (float& value : values) value = dice.Real(-range, range);
  return values;
}

ConvSpec RandomLayer(const Geometry& g, Dice& dice) {
  const int64_t channels = g.groups * g.outputs;
  const auto join = [](Shape first, const Shape& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
  };
  ConvSpec spec{.window = g.window, .groups = g.groups, .transposed = g.transposed};
  spec.input = dice.Image(join({g.images, g.groups * g.inputs}, g.window.input), false);
  spec.input.dtype = DType::kFloat32;
  spec.input.quantization = {};
  spec.output = dice.Image(join({g.images, channels}, g.window.output), true);
  if (dice.Chance(0.5F)) spec.residual = dice.Image(spec.output.shape, false);
  spec.residual_last = dice.Chance(0.3F);
  const Shape shape =
      join(g.transposed ? Shape{g.groups * g.inputs, g.outputs} : Shape{channels, g.inputs},
           g.window.kernel);
  const float range = 1 / std::sqrt(static_cast<float>(g.inputs * Product(g.window.kernel)));
  spec.weights = MakeTensor(shape, RandomFloats(dice, Product(shape), range));
  if (dice.Chance(0.7F)) spec.bias = RandomFloats(dice, channels, 1);
  if (dice.Chance(0.2F)) spec.post_scale = RandomFloats(dice, channels, 1);
  if (dice.Chance(0.2F)) spec.post_shift = RandomFloats(dice, channels, 1);
  const Activation activations[] = {{}, {Activation::kClip, -1, 2}, {Activation::kSwish, 1}};
  spec.activation = activations[dice.Int(0, 2)];
  return spec;
}

// The input coordinate that a tap reads for an output coordinate, or -1.
int64_t SourceOf(const ConvSpec& spec, int axis, int64_t output, int64_t tap) {
  const Window& window = spec.window;
  const int64_t shift = tap * window.dilations[axis] - window.pads_begin[axis];
  const int64_t stride = window.strides[axis];
  if (spec.transposed && (output - shift) % stride != 0) return -1;
  const int64_t source = spec.transposed ? (output - shift) / stride : output * stride + shift;
  return source < window.input[axis] ? source : -1;
}

double SumAt(const ConvSpec& spec, const Operand& input, const Shape& at) {
  const int64_t inputs = spec.input_channels() / spec.groups;
  const int64_t outputs = spec.output_channels() / spec.groups;
  const int64_t taps = Product(spec.window.kernel);
  const bool input_major = spec.transposed || spec.weights_input_major;
  double sum = 0;
  int64_t tap_index = -1;
  ForEachIndex(spec.window.kernel, [&](const Shape& tap) {
    ++tap_index;
    int64_t offset = at[0] * spec.input.strides[0];
    for (int axis = 0; axis < tap.size(); ++axis) {
      const int64_t source = SourceOf(spec, axis, at[2 + axis], tap[axis]);
      if (source < 0) return;
      offset += source * spec.input.strides[2 + axis];
    }
    const int64_t first = at[1] / outputs * inputs;
    const float* const pixel = static_cast<const float*>(input.data()) + offset + first;
    const float* const weights =
        spec.weights.data<float>() + tap_index +
        taps * (input_major ? first * outputs + at[1] % outputs : at[1] * inputs);
    const int64_t step = input_major ? outputs * taps : taps;
    for (int64_t i = 0; i < inputs; ++i) sum += double{pixel[i]} * weights[i * step];
  });
  return sum;
}

double OutputAt(const ConvSpec& spec, const Operand& input, const Operand& residual,
                const Shape& at) {
  const auto of_channel = [&](const std::vector<float>& values, float absent) {
    return values.empty() ? absent : values[at[1]];
  };
  const double added = spec.residual.defined() ? residual.RealAt(at) : 0;
  const double sum = SumAt(spec, input, at) + of_channel(spec.bias, 0);
  const double y = spec.activation(static_cast<float>(spec.residual_last ? sum : sum + added));
  return y * of_channel(spec.post_scale, 1) + of_channel(spec.post_shift, 0) +
         (spec.residual_last ? added : 0);
}

void CheckLayer(const ConvSpec& spec, Dice& dice, bool unfolds = false) {
  if (DetectIsa() < Isa::kAvx2) GTEST_SKIP() << "needs AVX2";
  const Operand input = Operand::Input(spec.input, dice);
  const Operand residual =
      spec.residual.defined() ? Operand::Input(spec.residual, dice) : Operand();
  WeightCache cache;
  const auto make = [&](KernelContext context) {
    context.weights = &cache;
    if (unfolds) return MakeUnfoldedConvTranspose(spec, context, MakeFloatGemm);
    return (spec.is_depthwise() ? MakeFloatDepthwise : MakeFloatGemm)(spec, context);
  };
  const int64_t width = spec.is_depthwise() ? spec.groups
                        : unfolds           ? spec.output_channels() * Product(spec.window.kernel)
                                            : spec.output_channels() / spec.groups;
  const auto name = [&](Isa isa) {
    const bool narrow = isa >= Isa::kAvx512 && width < (spec.is_depthwise() ? 16 : 9);
    const bool along_inputs = width < 4 && spec.input_channels() >= 16;
    return absl::StrCat(Name(narrow ? Isa::kAvx2 : isa),
                        spec.is_depthwise() ? ":float_depthwise"
                        : along_inputs      ? ":float_narrow"
                                            : ":float_gemm",
                        unfolds ? "+unfold" : "");
  };
  const std::vector<Operand> outputs =
      RunOnAllTargets(make, name, {&input, &residual}, {spec.output});
  EXPECT_TRUE(
      outputs[0].Holds([&](const Shape& at) { return OutputAt(spec, input, residual, at); }, 2e-5));
}

TEST(FloatConv, MatchesThePlainLoop) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Geometry g{dice.Int(1, 2), dice.OneOf({1, 1, 3}), dice.OneOf({1, 3, 4, 17})};
    g.outputs = g.groups > 1 ? dice.OneOf({4, 8, 19}) : dice.OneOf({1, 8, 16, 21, 40, 48, 75});
    const int rank = seed % 10 == 0 ? 3 : 2;
    for (int axis = 0; axis < rank; ++axis) {
      g.AddAxis(dice, dice.Int(1, axis + 1 == rank ? 9 : 3), dice.OneOf({1, 2, 3, 3, 5 - rank}),
                dice.Int(1, 2), dice.OneOf({1, 1, 2}));
    }
    CheckLayer(RandomLayer(g, dice), dice);
  }
}

TEST(FloatConv, TransposedLayersMatchThePlainLoop) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Geometry g{dice.Int(1, 2), dice.Int(1, 2), dice.OneOf({2, 17}), dice.OneOf({5, 8, 19}), true};
    if (seed % 3 == 2) g = {dice.Int(1, 2), dice.OneOf({8, 21, 32}), 1, 1, true};
    for (int axis = 0; axis < 2; ++axis)
      g.AddAxis(dice, seed < 2 ? 14 : dice.Int(2, 4), dice.Int(2, 6), seed < 2 ? 2 : dice.Int(1, 3),
                1);
    CheckLayer(RandomLayer(g, dice), dice);
  }
}

TEST(FloatConv, LayersOfFewOutputsMatchThePlainLoop) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Geometry g{dice.Int(1, 2), 1, dice.OneOf({16, 21, 40}), dice.Int(1, 3), seed % 4 == 3};
    for (const int64_t size : {dice.Int(2, 3), dice.Int(2, 19)})
      g.AddAxis(dice, size, dice.Int(2, 4), dice.Int(1, 2), 1);
    CheckLayer(RandomLayer(g, dice), dice);
  }
}

// A signal of `length` pixels, or of about as many for each phase.
ConvSpec RandomSignalLayer(Geometry g, Dice& dice, int64_t length, const Shape& axis) {
  g.AddAxis(dice, 1, 1, 1, 1);
  g.AddAxis(dice, length, axis[0], axis[1], axis[2]);
  return RandomLayer(g, dice);
}

void CheckWinograd(const ConvSpec& spec, const Operand& input, Dice& dice) {
  if (DetectIsa() < Isa::kAvx2) GTEST_SKIP() << "needs AVX2";
  const Operand residual =
      spec.residual.defined() ? Operand::Input(spec.residual, dice) : Operand();
  WeightCache cache;
  const auto make = [&](KernelContext context) {
    context.weights = &cache;
    return MakeKernel(spec, context);
  };
  const auto name = [](Isa isa) { return absl::StrCat(Name(isa), ":float_winograd"); };
  const std::vector<Operand> outputs =
      RunOnAllTargets(make, name, {&input, &residual}, {spec.output});
  EXPECT_TRUE(
      outputs[0].Holds([&](const Shape& at) { return OutputAt(spec, input, residual, at); }, 2e-5));
}

TEST(FloatWinograd, MatchesThePlainLoop) {
  // Kernel, stride and dilation. The last three are transposed.
  const std::vector<Shape> axes = {{2, 1, 1}, {3, 1, 1}, {3, 1, 5}, {4, 1, 2}, {5, 1, 1}, {5, 1, 3},
                                   {6, 1, 1}, {7, 1, 2}, {9, 1, 1}, {3, 2, 1}, {4, 2, 1}, {5, 2, 3},
                                   {3, 2, 2}, {7, 3, 1}, {4, 2, 1}, {7, 3, 1}, {3, 1, 2}};
  for (int seed = 0; seed < std::ssize(axes); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Geometry g{seed % 4 == 0 ? 2 : 1, 1, dice.OneOf({120, 123, 128}),
                     dice.OneOf({120, 128, 131}), seed + 3 >= std::ssize(axes)};
    const ConvSpec spec = RandomSignalLayer(g, dice, dice.Int(100, 130), axes[seed]);
    CheckWinograd(spec, Operand::Input(spec.input, dice), dice);
  }
}

TEST(FloatWinograd, SpoilsOnlyTheOutputsThatReadAnInfinityOrNaN) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const Shape& axis : {Shape{3, 1, 1}, Shape{3, 2, 1}, Shape{7, 1, 2}}) {
    Dice dice(1);
    ConvSpec spec = RandomSignalLayer({.inputs = 120, .outputs = 123}, dice, 120, axis);
    spec.output = Format::ChannelsLast(DType::kFloat32, spec.output.shape);
    spec.activation = {};
    Operand input = Operand::Input(spec.input, dice);
    input.SetFloat({0, 3, 0, 10}, kInfinity);
    input.SetFloat({0, 5, 0, 47}, -kInfinity);
    input.SetFloat({0, 0, 0, 84}, std::nanf(""));
    CheckWinograd(spec, input, dice);
  }
}

TEST(FloatWinograd, DeclinesSmallLayersAndLowMemory) {
  if (DetectIsa() < Isa::kAvx2) GTEST_SKIP() << "needs AVX2";
  Dice dice(0);
  WeightCache cache;
  const auto takes = [&](int64_t channels, int64_t length, bool allowed) {
    const ConvSpec spec = RandomSignalLayer({8, 1, channels, channels}, dice, length, {3, 1, 1});
    return *MakeFloatWinograd(spec, {.winograd = allowed, .weights = &cache}) != nullptr;
  };
  EXPECT_TRUE(takes(64, 100, true));
  EXPECT_FALSE(takes(64, 100, false));
  EXPECT_FALSE(takes(64, 30, true));
  EXPECT_FALSE(takes(32, 100, true));
}

TEST(FloatConv, NarrowTransposedLayersUnfold) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape kernel = {dice.Int(1, 3), dice.Int(2, 3)};
    const Shape image = {dice.Int(1, 4), dice.Int(1, 9)};
    const Window window{kernel,
                        kernel,
                        {1, 1},
                        {0, 0},
                        {0, 0},
                        image,
                        {image[0] * kernel[0], image[1] * kernel[1]}};
    ConvSpec spec = RandomLayer({dice.Int(1, 2), 1, 6, dice.Int(1, 4), true, window}, dice);
    spec.residual = {};
    CheckLayer(spec, dice, /*unfolds=*/true);
  }
}

TEST(FloatConv, LinearLayersSplitByRowsOrByChannels) {
  const std::vector<Shape> sizes = {{1, 300, 170}, {13, 130, 400}, {700, 21, 24}, {50, 90, 144}};
  for (int seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape& size = sizes[seed / 2];
    Geometry g{.inputs = size[1], .outputs = size[2]};
    g.AddAxis(dice, size[0], 1, 1, 1);
    g.AddAxis(dice, 1, 1, 1, 1);
    ConvSpec spec = RandomLayer(g, dice);
    spec.weights_input_major = seed % 2 == 1;
    spec.weights = spec.weights.Reshaped(spec.weights_input_major ? Shape{g.inputs, g.outputs}
                                                                  : Shape{g.outputs, g.inputs});
    CheckLayer(spec, dice);
  }
}

TEST(FloatConv, FewPixelsReadLargeWeightsInStreams) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t taps = dice.OneOf({1, 1, 3});
    Geometry g{1, dice.OneOf({1, 1, 2}), dice.Int(150, 200) / taps, dice.Int(300, 360)};
    g.AddAxis(dice, 1 + seed % 4, taps, 1, 1);
    g.AddAxis(dice, 1, 1, 1, 1);
    CheckLayer(RandomLayer(g, dice), dice);
  }
}

TEST(FloatConv, DepthwiseLayersMatchThePlainLoop) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Geometry g{dice.Int(1, 2), seed < 2 ? 96 : dice.OneOf({8, 11, 24}), 1, 1};
    g.AddAxis(dice, seed < 2 ? 12 : dice.Int(1, 3), dice.OneOf({1, 3}), dice.Int(1, 2),
              dice.Int(1, 2));
    g.AddAxis(dice, seed < 2 ? 20 : dice.Int(1, 16), dice.OneOf({2, 3, 3, 5, 5, 7}),
              dice.OneOf({1, 1, 2, 2, 3}), dice.OneOf({1, 1, 1, 2}));
    CheckLayer(RandomLayer(g, dice), dice);
  }
}

}  // namespace
}  // namespace octet::internal
