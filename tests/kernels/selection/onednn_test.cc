// The kinds of layer that oneDNN gets wrong, or runs on reference code, if it is given them whole.
#include "kernels/onednn/onednn.h"

#include <algorithm>
#include <cmath>

#include "kernels/onednn/limits.h"
#include "tests/kernels/selection/selected.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const LayerShape kPlain = {
    .inputs = 16, .outputs = 16, .image = {6, 6}, .kernel = {3, 3}, .pad = 1};

Layer WithFloatOutput(const LayerShape& shape, WeightKind weights = WeightKind::kSafePairs,
                      DType residual = DType::kUndefined) {
  std::mt19937 random(1);
  Layer layer = RandomLayer(random, shape, weights);
  AddEpilogue(random, DType::kFloat32, residual, layer);
  UsePowersOfTwo(layer.spec);
  return layer;
}

// These faults show only on some CPUs, so the test also checks what oneDNN is given.
TEST(OneDnn, GetsNoPaddingWithAZeroPointOrBeyondTheUsual) {
  const std::pair<LayerShape, int32_t> cases[] = {
      {{.inputs = 1, .outputs = 48, .image = {9, 9}, .kernel = {3, 3}, .pad = 1, .groups = 2}, 77},
      {{.image = {8, 8}, .kernel = {3, 3}, .stride = 2}, 77},
      {{.image = {4, 4}, .kernel = {2, 2}, .pad = 3}, 0},
      {{.image = {1, 1}, .kernel = {2, 2}, .dilation = 2, .pad = 1}, 0},
      {{.inputs = 1, .outputs = 16, .image = {1, 6, 6}, .kernel = {3, 3, 3}, .pad = 1}, 0},
  };
  for (const auto& [shape, zero_point] : cases) {
    Layer layer = WithFloatOutput(shape);
    layer.spec.input.quantization.zero_point = {zero_point};
    EXPECT_FALSE(OneDnnTakesPadding(layer.spec));
    const Outcome outcome = RunLayer(layer, MakeSelected, {.prefer_onednn = true});
    EXPECT_TRUE(MatchesPlainLoop(layer, outcome.outputs)) << outcome.kernel;
    EXPECT_EQ(outcome.kernel.starts_with("onednn:"),
              outcome.kernel.find("+pad") != std::string::npos)
        << outcome.kernel;
  }
  EXPECT_TRUE(OneDnnTakesPadding(InFloat32(WithFloatOutput(kPlain)).spec));
}

TEST(OneDnn, VastPaddingIsNotWrittenOut) {
  const Layer layer = WithFloatOutput({.image = {2, 2}, .stride = 100'000, .pad = 100'000});
  for (const Layer& run : {layer, InFloat32(layer)}) {
    const Outcome outcome = RunLayer(run, MakeSelected, {.prefer_onednn = true});
    EXPECT_TRUE(MatchesPlainLoop(layer, outcome.outputs)) << outcome.kernel;
  }
}

TEST(OneDnn, SumsAreExactOnlyInCodeWithVnniOrForSafeWeights) {
  const ConvSpec full = WithFloatOutput(kPlain, WeightKind::kFullRange).spec;
  EXPECT_TRUE(HasExactSums(full, "brg_conv_fwd:avx512_core_vnni"));
  EXPECT_TRUE(HasExactSums(full, "brg_conv_fwd:avx10_1_512_amx"));
  EXPECT_FALSE(HasExactSums(full, "jit_uni_int8:avx2"));
  EXPECT_TRUE(HasExactSums(WithFloatOutput(kPlain).spec, "brg_conv_fwd:avx512_core"));
  const ConvSpec grey = WithFloatOutput({.inputs = 1, .image = {9, 9}, .kernel = {3, 3}}).spec;
  EXPECT_FALSE(HasExactSums(grey, "brg_conv_fwd:avx512_core"));
}

TEST(OneDnn, WideGroupsWithAZeroPointStayOffCodeThatRepacksThem) {
  ConvSpec spec =
      WithFloatOutput({.inputs = 1, .outputs = 80, .image = {9, 9}, .kernel = {3, 3}, .groups = 2})
          .spec;
  spec.input.quantization.zero_point = {77};
  EXPECT_FALSE(HasExactSums(spec, "brg_conv_fwd:avx512_core_vnni"));
  EXPECT_TRUE(HasExactSums(spec, "jit_int8:avx512_core_vnni"));
  spec.input.quantization.zero_point = {0};
  EXPECT_TRUE(HasExactSums(spec, "brg_conv_fwd:avx512_core_vnni"));
}

TEST(OneDnn, AFloatLayerThatWritesLevelsRunsOnFastCode) {
  Layer layer = WithFloatOutput(kPlain);
  layer.spec.output.dtype = DType::kUint8;
  layer.spec.output.quantization = {{0.03}, {100}};
  for (const bool bfloat16 : {false, true}) {
    Layer real = InFloat32(layer);
    real.spec.bfloat16 = bfloat16;
    const Outcome outcome = RunLayer(real, MakeSelected, {.prefer_onednn = true});
    EXPECT_THAT(outcome.kernel, AllOf(StartsWith("onednn:"), Not(HasSubstr("ref"))));
    EXPECT_TRUE(MatchesPlainLoop(layer, outcome.outputs));
  }
}

// Whether the first `count` outputs, and no others, are NaN.
void ExpectNanOnlyAtStart(const Layer& layer, size_t count) {
  for (const bool prefer_onednn : {false, true}) {
    const Outcome outcome = RunLayer(layer, MakeSelected, {.prefer_onednn = prefer_onednn});
    const auto is_nan = [](double value) { return std::isnan(value); };
    EXPECT_EQ(std::ranges::count_if(outcome.outputs, is_nan), count) << outcome.kernel;
    EXPECT_TRUE(is_nan(outcome.outputs[0])) << outcome.kernel;
  }
}

TEST(OneDnn, NanPassesThroughEveryActivation) {
  for (const Activation& activation : kActivations) {
    SCOPED_TRACE(activation.kind);
    Layer layer = WithFloatOutput({.image = {3, 3}}, WeightKind::kSafePairs, DType::kFloat32);
    layer.spec.activation = activation;
    for (const bool bfloat16 : {false, true}) {
      Layer real = InFloat32(layer);
      real.spec.bfloat16 = bfloat16;
      real.input.data<float>()[0] = NAN;
      ExpectNanOnlyAtStart(real, real.spec.output_channels());
    }
    layer.residual.data<float>()[0] = NAN;
    ExpectNanOnlyAtStart(layer, 1);
  }
}

TEST(OneDnn, IsTheDefaultForBFloat16) {
  if (!HasNativeBFloat16()) GTEST_SKIP() << "needs AVX-512 with bf16";
  Layer layer = InFloat32(WithFloatOutput(kPlain));
  layer.spec.bfloat16 = true;
  EXPECT_THAT(RunLayer(layer, MakeSelected).kernel, StartsWith("onednn:"));
}

TEST(OneDnn, IsTheDefaultWithAmx) {
  const Layer layer = WithFloatOutput({.inputs = 64, .outputs = 64, .image = {8, 8}});
  if (!OneDnnTakesOperands(layer.spec, OneDnnCode::kAmxInt8)) GTEST_SKIP() << "needs AMX";
  EXPECT_THAT(RunLayer(layer, MakeSelected).kernel, AllOf(StartsWith("onednn:"), HasSubstr("amx")));
}

TEST(OneDnn, IsNotTheDefaultElsewhere) {
  if (DetectIsa() == Isa::kBaseline) GTEST_SKIP() << "needs AVX2";
  const Layer layer = WithFloatOutput(kPlain);
  EXPECT_THAT(RunLayer(InFloat32(layer), MakeSelected).kernel, Not(StartsWith("onednn:")));
  EXPECT_THAT(RunLayer(layer, MakeSelected).kernel,
              testing::AnyOf(Not(StartsWith("onednn:")), HasSubstr("amx")));
}

}  // namespace
}  // namespace octet::internal
