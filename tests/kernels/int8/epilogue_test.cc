// Everything that follows the sums in Octet's own kernels, against the plain loop.
#include <limits>

#include "kernels/int8/conv.h"
#include "kernels/int8/merged_columns.h"
#include "kernels/portable/int8_conv.h"
#include "tests/kernels/int8/all_targets.h"
#include "tests/kernels/int8/layers.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

constexpr Activation kActivations[] = {
    {Activation::kNone},        {Activation::kClip, 0, kInfinity},
    {Activation::kClip, -1, 2}, {Activation::kLeakyRelu, 0.1},
    {Activation::kSigmoid},     {Activation::kTanh},
    {Activation::kSwish, 1},    {Activation::kSwish, 1.702},
    {Activation::kHardSwish},   {Activation::kHardSigmoid, 0.2, 0.5},
    {Activation::kGelu},        {Activation::kGeluTanh},
};

void ExpectRight(const Layer& layer, const std::string& name) {
  EXPECT_TRUE(MatchesPlainLoop(layer, RunLayer(layer, MakePortableInt8Conv).outputs));
  EXPECT_TRUE(MatchesPlainLoop(layer, RunOnAllTargets(layer, name)));
}

void AddPerChannelSteps(std::mt19937& random, ConvSpec& spec) {
  const auto floats = [&](double low, double high) {
    return ToFloats(RandomTensor(random, {spec.output_channels()}, low, high));
  };
  spec.post_scale = floats(-2, 2);
  spec.post_shift = floats(-1, 1);
  if (!spec.output.quantized()) return;
  spec.output.quantization = {floats(0.02, 0.05), {}, floats(-9, 9)};
  for (const float level : floats(0, 255)) spec.output.quantization.zero_point.push_back(level);
}

TEST(Epilogue, EveryCombination) {
  std::mt19937 random(1);
  for (const Activation& activation : kActivations) {
    for (const DType output : {DType::kUint8, DType::kFloat32}) {
      for (const DType residual : {DType::kUndefined, DType::kUint8, DType::kFloat32}) {
        for (int variant = 0; variant < 4; ++variant) {
          SCOPED_TRACE(testing::Message()
                       << "activation " << activation.kind << ", " << Name(output) << ", residual "
                       << Name(residual) << ", " << variant);
          const LayerShape shape{.outputs = static_cast<int64_t>(17 + random() % 48),
                                 .image = {11, 1},
                                 .gap = variant};
          Layer layer = RandomLayer(random, shape, WeightKind::kSafeQuads);
          AddEpilogue(random, output, residual, layer);
          layer.spec.activation = activation;
          layer.spec.residual_last = variant % 2 == 1;
          if (variant >= 2) AddPerChannelSteps(random, layer.spec);
          ExpectRight(layer, "gemm_quads");
        }
      }
    }
  }
}

TEST(Epilogue, FollowsEveryKernel) {
  const std::pair<LayerShape, std::string> cases[] = {
      {{.inputs = 16, .outputs = 24, .image = {31, 33}}, "gemm_wide|gemm_dot"},
      {{.outputs = 24, .image = {3, 7}, .kernel = {2, 2}, .stride = 2, .transposed = true},
       "gemm_wide|gemm_dot"},
      {{.outputs = 1, .image = {3, 7}, .kernel = {2, 2}, .stride = 2, .transposed = true},
       "gemm_wide|gemm_dot"},
      {{.inputs = 16, .outputs = 28, .image = {13, 15}, .kernel = {3, 3}, .pad = 1}, "winograd|"},
      {{.inputs = 1, .outputs = 1, .image = {9, 7}, .kernel = {5, 5}, .pad = 2, .groups = 21},
       "depthwise"},
      {{.inputs = 1, .outputs = 1, .image = {18, 47}, .kernel = {3, 3}, .pad = 1, .groups = 24},
       "depthwise"},
  };
  std::mt19937 random(2);
  for (const auto& [shape, name] : cases) {
    for (const DType residual : {DType::kUndefined, DType::kUint8}) {
      SCOPED_TRACE(name);
      Layer layer = RandomLayer(random, shape, WeightKind::kFullRange);
      AddEpilogue(random, DType::kUint8, residual, layer);
      layer.spec.activation = {Activation::kClip, 0, kInfinity};
      layer.spec.output.quantization.zero_point = {0};
      if (layer.spec.is_depthwise()) {
        layer.spec.input.quantization.scale =
            ToFloats(RandomTensor(random, {shape.groups}, 0.01, 0.05));
      }
      ExpectRight(layer, name);
    }
  }
}

TEST(Epilogue, FollowsMergedColumnsChannelByChannel) {
  std::mt19937 random(8);
  for (const int64_t outputs : {1, 5}) {
    const LayerShape shape{.outputs = outputs,
                           .image = {3, 7},
                           .kernel = {4, 3},
                           .stride = 3,
                           .batch = 2,
                           .transposed = true};
    Layer layer = RandomLayer(random, shape, WeightKind::kUnsignedWithZeroPoints);
    AddEpilogue(random, DType::kUint8, DType::kUndefined, layer);
    AddPerChannelSteps(random, layer.spec);
    layer.spec.activation = {Activation::kTanh};
    WeightCache cache;
    EXPECT_EQ(MergeOutputColumns(layer.spec, cache).value().output_channels(), 3 * outputs);
    ExpectRight(layer, "gemm_wide");
  }
}

TEST(Epilogue, FollowsDepthwiseWithSafeWeights) {
  std::mt19937 random(5);
  for (const int64_t dilation : {1, 2}) {
    for (const Activation::Kind kind : {Activation::kNone, Activation::kSwish}) {
      const LayerShape shape{.inputs = 1,
                             .outputs = 1,
                             .image = {9, 27},
                             .kernel = {3, 3},
                             .stride = 3 - dilation,
                             .dilation = dilation,
                             .pad = 1,
                             .groups = 40,
                             .gap = 8};
      Layer layer = RandomLayer(random, shape, WeightKind::kSafeQuads);
      AddEpilogue(random, DType::kUint8, DType::kUndefined, layer);
      AddPerChannelSteps(random, layer.spec);
      layer.spec.activation = {kind, 1};
      ExpectRight(layer, "depthwise_quads");
    }
  }
}

TEST(Epilogue, QuickActivationsHoldAtTheFinestStepThatTheyServe) {
  std::mt19937 random(6);
  const std::pair<Activation::Kind, float> finest_steps[] = {
      {Activation::kSwish, 0.0107F},  {Activation::kSwish, 0.0041F},
      {Activation::kSwish, 0.00121F}, {Activation::kGelu, 0.00115F},
      {Activation::kGelu, 0.000041F}, {Activation::kGeluTanh, 0.00115F}};
  for (const auto& [kind, step] : finest_steps) {
    for (const float gain : {1.0F, 10.0F}) {
      Layer layer = RandomLayer(random, {.outputs = 32, .image = {200, 1}}, WeightKind::kSafeQuads);
      AddEpilogue(random, DType::kUint8, DType::kUndefined, layer);
      layer.spec.activation = {kind, 1};
      layer.spec.input.quantization.scale[0] *= gain;
      layer.spec.output.quantization = {{step}, {150}};
      ExpectRight(layer, "gemm_quads");
    }
  }
}

TEST(Epilogue, RoundsHalvesToEvenBeforeAddingTheZeroPoint) {
  std::mt19937 random(7);
  Layer layer = RandomLayer(random, {.inputs = 1, .image = {8, 1}}, WeightKind::kSafeQuads);
  std::ranges::fill(layer.spec.weights.values<int8_t>(), 1);
  std::ranges::fill(layer.input.values<uint8_t>(), 5);
  layer.spec.input.quantization = {{0.5}, {0}};
  layer.spec.output.dtype = DType::kUint8;
  for (const int32_t zero_point : {2, 3}) {
    layer.spec.output.quantization = {{1}, {zero_point}};
    EXPECT_THAT(RunLayer(layer, MakePortableInt8Conv).outputs, testing::Each(2 + zero_point));
    EXPECT_THAT(RunOnAllTargets(layer, "gemm_quads"), testing::Each(2 + zero_point));
  }
}

TEST(Epilogue, SaturatesBeyondTheRangeOfInt32) {
  std::mt19937 random(3);
  for (const Activation& activation : {kActivations[0], Activation{Activation::kSwish, 1}}) {
    Layer layer = RandomLayer(random, {.outputs = 16, .image = {8, 1}}, WeightKind::kSafeQuads);
    AddEpilogue(random, DType::kUint8, DType::kUndefined, layer);
    layer.spec.activation = activation;
    layer.spec.weight_quantization.scale = {1e12};
    ExpectRight(layer, "gemm_quads");
  }
}

TEST(Epilogue, LayersThatShareWeightsKeepTheirOwnConstants) {
  std::mt19937 random(9);
  Layer layer = RandomLayer(random, {.image = {5, 1}}, WeightKind::kSafeQuads);
  AddEpilogue(random, DType::kUint8, DType::kUndefined, layer);
  WeightCache cache;
  const KernelContext context{.isa = Isa::kEmulated, .weights = &cache};
  const auto first = Must(MakeInt8Conv(layer.spec, context));
  layer.spec.bias[3] += 1;
  EXPECT_TRUE(MatchesPlainLoop(layer, RunLayer(layer, MakeInt8Conv, context).outputs));
}

TEST(Epilogue, DynamicRows) {
  std::mt19937 random(4);
  for (const auto mode : {ConvSpec::Dynamic::kPerRow, ConvSpec::Dynamic::kPerTensor}) {
    for (const WeightKind kind : {WeightKind::kSafeQuads, WeightKind::kUnsignedWithZeroPoints}) {
      // The second is read in streams.
      for (const auto& [rows, outputs] : {std::pair(11, 21), {3, 2100}}) {
        Layer layer = RandomLayer(
            random, {.inputs = 75, .outputs = outputs, .image = {rows, 1}, .gap = 2}, kind);
        AddEpilogue(random, DType::kFloat32, DType::kFloat32, layer);
        layer.spec.dynamic = mode;
        layer.spec.input.dtype = DType::kFloat32;
        layer.spec.input.quantization = {};
        layer.input = RandomTensor(random, {rows * 77 - 2}, -1, 3);
        // One row of zeros, and one much smaller than the others.
        std::fill_n(layer.input.data<float>(), 77, 0);
        for (int i = 77; i < 2 * 77; ++i) layer.input.data<float>()[i] /= 100;
        ExpectRight(layer, "gemm");
      }
    }
  }
}

}  // namespace
}  // namespace octet::internal
