// The int32 sums of Octet's own kernels, against the plain loop.
#include <algorithm>
#include <cstring>

#include "kernels/int8/conv.h"
#include "kernels/portable/int8_conv.h"
#include "tests/kernels/int8/all_targets.h"
#include "tests/kernels/int8/layers.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

constexpr WeightKind kAllKinds[] = {WeightKind::kSafeQuads, WeightKind::kSafePairs,
                                    WeightKind::kFullRange, WeightKind::kUnsignedWithZeroPoints};

// Checks the portable kernel, and on every target the one that bears the name.
void ExpectExact(const Layer& layer, const std::string& name, const KernelContext& context = {}) {
  const Outcome portable = RunLayer(layer, MakePortableInt8Conv, {.threads = 2});
  EXPECT_EQ(portable.kernel, "portable:int8_conv");
  ASSERT_TRUE(MatchesPlainLoop(layer, portable.outputs));
  const std::vector<double> outputs = RunOnAllTargets(layer, name, context);
  ASSERT_TRUE(outputs == portable.outputs) << MatchesPlainLoop(layer, outputs).message();
}

// With random input, and with the input that comes nearest to saturating.
void ExpectExactAtExtremes(Layer layer, const std::string& name,
                           const KernelContext& context = {}) {
  ExpectExact(layer, name, context);
  std::memset(layer.input.data(), 255, layer.input.bytes());
  ExpectExact(layer, name, context);
}

std::string GemmName(WeightKind kind) {
  if (kind == WeightKind::kSafeQuads) return "gemm_quads";
  if (kind == WeightKind::kSafePairs) return "gemm_pairs";
  return kind == WeightKind::kFullRange ? "gemm_wide|gemm_dot" : "gemm_wide";
}

int64_t Between(std::mt19937& random, int64_t low, int64_t high) {
  return low + random() % (high - low + 1);
}

// Any window, over an image that gives it at least one output.
LayerShape RandomWindow(std::mt19937& random, int rank) {
  LayerShape shape{.image = {},
                   .kernel = {},
                   .stride = Between(random, 1, 3),
                   .dilation = Between(random, 1, 3),
                   .pad = Between(random, 0, 3),
                   .batch = Between(random, 1, 2),
                   .gap = Between(random, 0, 1) * 3};
  for (int axis = 0; axis < rank; ++axis) {
    shape.kernel.push_back(Between(random, 1, rank == 2 ? 5 : 2));
    const int64_t span = (shape.kernel.back() - 1) * shape.dilation + 1;
    shape.image.push_back(std::max<int64_t>(span - 2 * shape.pad, 1) +
                          Between(random, 0, 12 / rank));
  }
  return shape;
}

TEST(ExactSums, GemmTakesTheFastestSafeSummation) {
  const LayerShape shapes[] = {
      {.inputs = 8, .outputs = 24, .image = {7, 7}},
      {.inputs = 37, .outputs = 1, .image = {5, 3}, .gap = 3},
      {.inputs = 100, .outputs = 43},
      {.inputs = 3, .outputs = 16, .image = {11, 9}, .kernel = {7, 7}, .stride = 2, .pad = 3},
      {.inputs = 3, .outputs = 20, .image = {32, 16}, .kernel = {16, 16}, .stride = 16},
      {.inputs = 12, .outputs = 9, .image = {4, 5}, .kernel = {3, 3}, .pad = 1, .groups = 3},
      {.inputs = 16,
       .outputs = 5,
       .image = {3, 4},
       .kernel = {2, 2},
       .stride = 2,
       .transposed = true},
  };
  std::mt19937 random(1);
  for (const LayerShape& shape : shapes) {
    for (const WeightKind kind : kAllKinds) {
      SCOPED_TRACE(testing::Message() << shape.inputs << " to " << shape.outputs << " channels");
      ExpectExactAtExtremes(RandomLayer(random, shape, kind), GemmName(kind));
    }
  }
}

TEST(ExactSums, LayersLargeEnoughForBlocksAndThreads) {
  std::mt19937 random(2);
  const auto check = [&](const LayerShape& shape, WeightKind kind, const std::string& name) {
    ExpectExact(RandomLayer(random, shape, kind), name);
  };
  check({.inputs = 520, .outputs = 410, .image = {7, 1}}, WeightKind::kSafeQuads, "gemm_quads");
  check({.inputs = 24, .outputs = 40, .image = {45, 41}}, WeightKind::kFullRange,
        "gemm_wide|gemm_dot");
  check({.inputs = 3, .outputs = 16, .image = {90, 85}, .kernel = {3, 3}, .stride = 2, .pad = 1},
        WeightKind::kSafePairs, "gemm_pairs");
  check({.inputs = 1, .outputs = 1, .image = {23, 91}, .kernel = {3, 3}, .pad = 1, .groups = 24},
        WeightKind::kFullRange, "depthwise");
  check({.inputs = 70, .outputs = 66, .image = {24, 20}, .kernel = {3, 3}, .pad = 1},
        WeightKind::kFullRange, "winograd");
  check({.inputs = 112, .outputs = 100, .image = {24, 20}, .kernel = {3, 3}, .pad = 1},
        WeightKind::kFullRange, "winograd");
  check({.inputs = 29, .outputs = 33, .image = {22, 27}, .kernel = {3, 3}, .pad = 1, .batch = 2},
        WeightKind::kFullRange, "winograd");
}

TEST(ExactSums, FewRowsThatReadLargeWeightsInStreams) {
  std::mt19937 random(21);
  for (int trial = 0; trial < 16; ++trial) {
    SCOPED_TRACE(trial);
    const WeightKind kind = kAllKinds[trial / 4];
    const int64_t taps = trial % 3 == 0 ? 2 : 1;
    const LayerShape shape{.inputs = Between(random, 500, 600) / taps,
                           .outputs = Between(random, 330, 420),
                           .image = {trial % 4 + taps, 1},
                           .kernel = {taps, 1},
                           .groups = trial % 5 == 0 ? 2 : 1,
                           .gap = trial % 2 * 3};
    ExpectExact(RandomLayer(random, shape, kind), GemmName(kind));
  }
}

TEST(ExactSums, RandomConvolutions) {
  std::mt19937 random(3);
  for (int i = 0; i < 80; ++i) {
    SCOPED_TRACE(i);
    LayerShape shape = RandomWindow(random, i % 8 == 7 ? 3 : 2);
    shape.inputs = Between(random, 1, 19);
    shape.outputs = Between(random, 2, i % 2 == 0 ? 19 : 70);
    shape.groups = i % 3 == 0 ? 2 : 1;
    if (i % 6 == 0) std::tie(shape.groups, shape.outputs) = std::pair(2 + i % 11, 2 + i % 5);
    ExpectExact(RandomLayer(random, shape, kAllKinds[random() % 4]), "gemm", {.winograd = false});
  }
}

TEST(ExactSums, RandomTransposedConvolutions) {
  std::mt19937 random(4);
  for (int i = 0; i < 40; ++i) {
    SCOPED_TRACE(i);
    const int64_t stride = Between(random, 1, 3);
    const LayerShape shape{.inputs = Between(random, 1, 10),
                           .outputs = Between(random, 1, 18),
                           .image = {Between(random, 3, 5), Between(random, 3, 7)},
                           .kernel = {stride + Between(random, 0, 2), Between(random, 1, 5)},
                           .stride = stride,
                           .dilation = i % 2 == 0 ? 1 : stride + 1,
                           .pad = Between(random, -1, 1),
                           .groups = Between(random, 1, 2),
                           .batch = Between(random, 1, 2),
                           .transposed = true,
                           .gap = i % 3};
    ExpectExact(RandomLayer(random, shape, kAllKinds[random() % 4]), "gemm");
  }
}

TEST(ExactSums, RandomTransposedDepthwise) {
  std::mt19937 random(5);
  for (int i = 0; i < 30; ++i) {
    SCOPED_TRACE(i);
    const LayerShape shape{.inputs = 1,
                           .outputs = 1,
                           .image = {Between(random, 3, 9), Between(random, 3, 24)},
                           .kernel = {Between(random, 1, 5), Between(random, 1, 9)},
                           .stride = Between(random, 1, 3),
                           .dilation = Between(random, 1, 2),
                           .pad = Between(random, -1, 1),
                           .groups = Between(random, 2, 41),
                           .batch = Between(random, 1, 2),
                           .transposed = true,
                           .gap = i % 3};
    ExpectExact(RandomLayer(random, shape, kAllKinds[2 + random() % 2]), "depthwise");
  }
}

TEST(ExactSums, EveryCountOfRows) {
  std::mt19937 random(14);
  for (int64_t rows = 1; rows <= 26; ++rows) {
    SCOPED_TRACE(rows);
    const WeightKind kind = kAllKinds[rows % 4];
    ExpectExact(RandomLayer(random, {.inputs = 27, .outputs = 40, .image = {rows, 1}}, kind),
                GemmName(kind));
  }
}

TEST(ExactSums, RandomDepthwiseWithZeroPointsPerChannel) {
  std::mt19937 random(6);
  for (int i = 0; i < 60; ++i) {
    SCOPED_TRACE(i);
    LayerShape shape = RandomWindow(random, 2);
    if (i % 2 == 0)
      shape = {.image = {7, 3 + i / 2}, .kernel = {3, 3}, .stride = 1 + i / 2 % 2, .pad = 1};
    if (i % 4 == 1) {
      shape.kernel[1] = Between(random, 1, 11);
      shape.image[1] = shape.kernel[1] * shape.dilation + Between(random, 0, 60);
    }
    shape.inputs = shape.outputs = 1;
    shape.groups = Between(random, 2, 41);
    Layer layer = RandomLayer(random, shape, kAllKinds[2 + random() % 2]);
    std::vector<int32_t>& zero_points = layer.spec.input.quantization.zero_point;
    while (std::ssize(zero_points) < shape.groups) zero_points.push_back(random() % 256);
    ExpectExactAtExtremes(layer, "depthwise");
  }
}

TEST(ExactSums, RandomDepthwise3x3WithSafeWeights) {
  std::mt19937 random(13);
  for (int i = 0; i < 60; ++i) {
    SCOPED_TRACE(i);
    const int64_t stride = Between(random, 1, 2);
    const int64_t dilation = Between(random, 1, 3);
    const int64_t pad = Between(random, 0, 4);
    const int64_t width = (4 * stride + 2) * dilation + Between(random, 0, i);
    const LayerShape shape{.inputs = 1,
                           .outputs = 1,
                           .image = {2 * dilation + 1 + i % 3, width},
                           .kernel = {3, 3},
                           .stride = stride,
                           .dilation = dilation,
                           .pad = pad,
                           .groups = Between(random, 2, 33),
                           .batch = 1 + (i % 5 == 0),
                           .gap = i % 2};
    Layer layer = RandomLayer(random, shape, WeightKind::kSafeQuads);
    std::vector<int32_t>& zero_points = layer.spec.input.quantization.zero_point;
    while (std::ssize(zero_points) < shape.groups) zero_points.push_back(random() % 256);
    ExpectExactAtExtremes(layer, "depthwise_quads");
  }
}

TEST(ExactSums, RandomWinograd) {
  std::mt19937 random(7);
  for (int i = 0; i < 4; ++i) {
    SCOPED_TRACE(i);
    const LayerShape shape{.inputs = Between(random, 29, 37),
                           .outputs = Between(random, 40, 57),
                           .image = {Between(random, 22, 25), Between(random, 22, 25)},
                           .kernel = {3, 3},
                           .pad = i % 3,
                           .gap = i % 2};
    ExpectExactAtExtremes(RandomLayer(random, shape, WeightKind::kFullRange), "winograd");
  }
}

TEST(ExactSums, NarrowLayersOnWinogradOrNot) {
  std::mt19937 random(15);
  for (int i = 0; i < 10; ++i) {
    SCOPED_TRACE(i);
    const LayerShape shape{.inputs = Between(random, 12, 21),
                           .outputs = Between(random, 12, 21),
                           .image = {Between(random, 12, 15), Between(random, 12, 15)},
                           .kernel = {3, 3},
                           .pad = i % 3,
                           .gap = i % 2};
    ExpectExactAtExtremes(RandomLayer(random, shape, WeightKind::kFullRange), "winograd|");
  }
}

TEST(ExactSums, WinogradGivesWayWhereItsSumsWouldWrap) {
  std::mt19937 random(8);
  // 255 * 9 * 127 * 115 is just under 2^25.
  for (const auto& [inputs, name] : {std::pair(115, "winograd"), {116, "gemm_wide|gemm_dot"}}) {
    Layer layer = RandomLayer(
        random, {.inputs = inputs, .outputs = 16, .image = {24, 20}, .kernel = {3, 3}, .pad = 1},
        WeightKind::kFullRange);
    std::ranges::fill(layer.spec.weights.values<int8_t>(), 127);
    std::ranges::fill(layer.input.values<uint8_t>(), 255);
    ExpectExact(layer, name);
  }
}

TEST(ExactSums, OneWeightPastTheBoundChangesTheSummation) {
  std::mt19937 random(9);
  Layer layer = RandomLayer(random, {.inputs = 16, .outputs = 20}, WeightKind::kFullRange);
  const auto check = [&](int first, int second, int weight, const std::string& name) {
    std::ranges::fill(layer.spec.weights.values<int8_t>(), 0);
    int8_t* last_channel = layer.spec.weights.data<int8_t>() + 19 * 16;
    last_channel[first] = weight < 0 ? -64 : 64;
    last_channel[second] = weight;
    ExpectExactAtExtremes(layer, name);
  };
  for (const int sign : {1, -1}) {
    check(10, 15, sign * 64, "gemm_quads");
    check(10, 15, sign * 65, "gemm_pairs");
    check(10, 11, sign * 65, "gemm_wide|gemm_dot");
    check(9, 10, sign * 127, "gemm_quads");
  }
}

TEST(ExactSums, InputMajorWeights) {
  std::mt19937 random(10);
  Layer layer =
      RandomLayer(random, {.inputs = 35, .outputs = 35, .image = {6, 1}}, WeightKind::kFullRange);
  layer.spec.weights = layer.spec.weights.Reshaped({35, 35});
  layer.spec.weights_input_major = true;
  ExpectExact(layer, "gemm_wide|gemm_dot");
}

TEST(ExactSums, PortableKernelTakesWeightsAtRunTime) {
  std::mt19937 random(11);
  const Layer layer = RandomLayer(random, {.image = {3, 1}}, WeightKind::kUnsignedWithZeroPoints);
  const auto without_data = [](ConvSpec spec, const KernelContext& context) {
    spec.weights = Placeholder(spec.weights.dtype(), spec.weights.shape());
    return MakePortableInt8Conv(spec, context);
  };
  EXPECT_TRUE(MatchesPlainLoop(layer, RunLayer(layer, without_data).outputs));
}

TEST(PackedWeights, ServeEveryRowCount) {
  if (DetectIsa() < Isa::kAvx2) GTEST_SKIP() << "needs AVX2";
  std::mt19937 random(12);
  for (const int64_t stride : {1, 2}) {
    LayerShape shape{.kernel = {1, stride}, .stride = stride, .transposed = stride > 1};
    const ConvSpec one = RandomLayer(random, shape, WeightKind::kSafeQuads).spec;
    shape.image = {1, 300};
    ConvSpec many = RandomLayer(random, shape, WeightKind::kSafeQuads).spec;
    many.weights = one.weights;
    WeightCache cache;
    const auto first = Must(MakeInt8Conv(one, {.weights = &cache}));
    const int64_t packed = cache.pack_count();
    const auto second = Must(MakeInt8Conv(many, {.threads = 2, .weights = &cache}));
    EXPECT_GT(packed, 0);
    EXPECT_EQ(cache.pack_count(), packed);
  }
}

}  // namespace
}  // namespace octet::internal
