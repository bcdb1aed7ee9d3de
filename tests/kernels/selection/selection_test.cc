// What MakeKernel chooses for int8 layers, under whichever cap ONEDNN_MAX_CPU_ISA sets.
#include <algorithm>

#include "tests/kernels/selection/selected.h"

namespace octet::internal {
namespace {

const LayerShape kShapes[] = {
    {.inputs = 40, .outputs = 24, .image = {5, 3}},
    {.inputs = 3, .outputs = 16, .image = {11, 9}, .kernel = {7, 7}, .stride = 2, .pad = 3},
    {.inputs = 5,
     .outputs = 7,
     .image = {6, 7},
     .kernel = {3, 3},
     .dilation = 2,
     .pad = 1,
     .gap = 3},
    {.inputs = 16, .outputs = 16, .image = {12, 12}, .kernel = {3, 3}, .pad = 1},
    {.inputs = 1, .outputs = 1, .image = {7, 9}, .kernel = {3, 3}, .pad = 1, .groups = 24},
    {.inputs = 4,
     .outputs = 4,
     .image = {4, 5},
     .kernel = {3, 3},
     .pad = 1,
     .groups = 3,
     .batch = 2},
};

// Runs a layer as it would be by default, and with oneDNN preferred.
void ExpectRightOnBothPaths(const Layer& layer, bool has_safe_pairs) {
  const Outcome own = RunLayer(layer, MakeSelected, {.threads = 2});
  EXPECT_TRUE(MatchesPlainLoop(layer, own.outputs)) << own.kernel;
  if (DetectIsa() == Isa::kAvx2) {
    EXPECT_THAT(own.kernel, testing::StartsWith("avx2:"));
  }
  const Outcome other = RunLayer(layer, MakeSelected, {.threads = 2, .prefer_onednn = true});
  EXPECT_TRUE(MatchesPlainLoop(layer, other.outputs)) << other.kernel;
  if (has_safe_pairs && DetectIsa() >= Isa::kAvx2) {
    EXPECT_THAT(other.kernel, testing::StartsWith("onednn:"));
  }
}

TEST(SelectedKernel, NeverSaturates) {
  std::mt19937 random(1);
  for (const LayerShape& shape : kShapes) {
    for (const WeightKind kind :
         {WeightKind::kSafeQuads, WeightKind::kSafePairs, WeightKind::kFullRange}) {
      SCOPED_TRACE(testing::Message() << shape.inputs << " to " << shape.outputs << " channels");
      Layer layer = RandomLayer(random, shape, kind);
      AddEpilogue(random, DType::kUint8, DType::kUint8, layer);
      layer.spec.activation = {Activation::kHardSwish};
      ExpectRightOnBothPaths(layer, kind != WeightKind::kFullRange);
      std::ranges::fill(layer.input.values<uint8_t>(), 255);
      ExpectRightOnBothPaths(layer, kind != WeightKind::kFullRange);
    }
  }
}

// The one output of a layer whose inputs are all alike, and so are its weights.
std::vector<double> UniformSum(const LayerShape& shape, int level, int zero_point, int weight,
                               bool own_int8_kernels) {
  std::mt19937 random(2);
  Layer layer = RandomLayer(random, shape, WeightKind::kFullRange);
  layer.spec.output.dtype = DType::kFloat32;
  layer.spec.input.quantization.zero_point = {zero_point};
  std::ranges::fill(layer.input.values<uint8_t>(), level);
  std::ranges::fill(layer.spec.weights.values<int8_t>(), weight);
  return RunLayer(layer, MakeSelected, {.prefer_onednn = !own_int8_kernels}).outputs;
}

TEST(SelectedKernel, GivesTheKnownSums) {
  for (const bool own : {true, false}) {
    EXPECT_THAT(UniformSum({.inputs = 2, .outputs = 1}, 255, 0, 127, own),
                testing::ElementsAre(64770));
    // An int8 activation of 1 arrives as level 129.
    EXPECT_THAT(UniformSum({.inputs = 3, .outputs = 1, .image = {5, 5}, .kernel = {5, 5}}, 129, 128,
                           1, own),
                testing::ElementsAre(75));
  }
}

}  // namespace
}  // namespace octet::internal
