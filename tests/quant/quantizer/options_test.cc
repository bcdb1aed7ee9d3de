#include <algorithm>
#include <set>

#include "graph/base/files.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "quant/samples/array.h"
#include "tests/quant/quantizer/subject.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;

const Graph& SmallNetwork() {
  static const Graph model = ModelFromText(
      R"(g (float[N,8,8,8] x, float[16,8,3,3] w1, float[16] b1, float[16,16,1,1] w2, float[32,16,1,1] w3) => (float[N,32,6,6] y) {
    [stem] a = Conv(x, w1, b1)  r = Relu(a)  [middle] b = Conv(r, w2)  s = HardSwish(b)  [head] y = Conv(s, w3) })");
  return model;
}
const Tensor& Images() {
  static const Tensor samples = Gaussian(1, {4, 8, 8, 8});
  return samples;
}

std::vector<std::string> FloatLayers(const QuantizeOptions& options) {
  std::vector<std::string> names;
  for (const LayerReport& layer :
       Must(QuantizeWith(SmallNetwork(), Images(), options)).report.layers) {
    if (layer.precision == Precision::kFloat32) names.push_back(layer.name);
  }
  return names;
}

TEST(Options, EveryTargetAndTypeRunsInInt8) {
  const struct {
    QuantizeOptions options;
    DType activations;
    DType weights;
  } cases[] = {
      {{}, DType::kUint8, DType::kInt8},
      {{.types = IntegerTypes::kS8S8}, DType::kInt8, DType::kInt8},
      {{.types = IntegerTypes::kU8U8}, DType::kUint8, DType::kUint8},
      {{.target = Target::kVnni}, DType::kUint8, DType::kInt8},
      {{.target = Target::kTensorRt}, DType::kInt8, DType::kInt8},
      {{.rules = {{.weight = {Scheme::kAsymmetric, Granularity::kPerTensor}}}},
       DType::kUint8,
       DType::kInt8},
  };
  for (const auto& [options, activations, weights] : cases) {
    const Graph quantized = Must(QuantizeWith(SmallNetwork(), Images(), options)).graph;
    EXPECT_EQ(quantized.Constant(NodesOfType(quantized, "QuantizeLinear")[0]->input(2))->dtype(),
              activations);
    EXPECT_EQ(LevelsOf(quantized, *NodesOfType(quantized, "Conv")[0]).dtype(), weights);
    EXPECT_EQ(RunOn(ThroughFile(quantized), Images()).Int8Layers(), 3);
    EXPECT_GT(SqnrOn(quantized, SmallNetwork(), Gaussian(2, {4, 8, 8, 8})), 26);
  }
}

TEST(Options, TensorRtGetsNoZeroPointsAndFloatBiases) {
  const Graph quantized =
      Must(QuantizeWith(SmallNetwork(), Images(), {.target = Target::kTensorRt})).graph;
  for (const Node* node : NodesOfType(quantized, "DequantizeLinear")) {
    EXPECT_EQ(quantized.Constant(node->input(2))->dtype(), DType::kInt8);
    EXPECT_THAT(ToInts(*quantized.Constant(node->input(2))), testing::Each(0));
  }
  EXPECT_EQ(quantized.Constant(NodesOfType(quantized, "Conv")[0]->input(2))->dtype(),
            DType::kFloat32);
}

TEST(Options, ALayerCanBeBFloat16AndTheFormatQOperator) {
  const QuantizedModel mixed = Must(QuantizeWith(
      SmallNetwork(), Images(),
      {.format = ModelFormat::kQOperator,
       .rules = {{"middle", Precision::kInt8Static}, {"head", Precision::kBFloat16}}}));
  EXPECT_EQ(NodesOfType(mixed.graph, "QLinearConv").size(), 1);
  EXPECT_EQ(std::ranges::count(mixed.graph.constants, DType::kBFloat16,
                               [](const auto& entry) { return entry.second.dtype(); }),
            1);
  EXPECT_EQ(RunOn(ThroughFile(mixed.graph), Images()).Int8Layers(), 2);
  EXPECT_GT(SqnrOn(mixed.graph, SmallNetwork(), Images()), 26);
}

TEST(Options, FewerBitsLeaveFewerLevels) {
  const NodeRule everywhere{.precision = Precision::kInt8Static};
  Graph quantized =
      Must(QuantizeWith(SmallNetwork(), Images(),
                        {.weight_bits = 3, .activation_bits = 4, .rules = {everywhere}}))
          .graph;
  const auto levels_in = [](const Tensor& tensor) {
    const std::vector<int64_t> values = ToInts(tensor);
    return std::set(values.begin(), values.end()).size();
  };
  const std::vector<const Node*> layers = NodesOfType(quantized, "Conv");
  EXPECT_GT(levels_in(LevelsOf(quantized, *layers[0])), 64);
  EXPECT_EQ(levels_in(LevelsOf(quantized, *layers[1])), 8);
  quantized.outputs = {{NodesOfType(quantized, "QuantizeLinear")[0]->output(), DType::kUint8}};
  EXPECT_EQ(levels_in(RunOn(quantized, Gaussian(2, {4, 8, 8, 8}, {3})).outputs[0]), 16);
}

TEST(Options, NodesAreAddressedByNameTypeOrExpression) {
  using testing::ElementsAre;
  EXPECT_THAT(FloatLayers({.keep_float = {"head"}}), ElementsAre("head"));
  EXPECT_THAT(FloatLayers({.keep_float = {"st.m|h.*"}}), ElementsAre("stem", "head"));
  EXPECT_THAT(FloatLayers({.keep_float = {"^mid"}}), ElementsAre("middle"));
  EXPECT_THAT(
      FloatLayers({.rules = {{"Conv", Precision::kFloat32}, {"middle", Precision::kInt8Static}}}),
      ElementsAre("stem", "head"));
}

TEST(Options, WrongOnesAreRefused) {
  const std::pair<QuantizeOptions, const char*> cases[] = {
      {{.keep_float = {"hea"}}, "'hea' matches no node"},
      {{.keep_float = {"("}}, "valid regular expression"},
      {{.weight_bits = 9}, "2 to 8"},
      {{.percentile = 0}, "percentile"},
      {{.target = Target::kTensorRt, .types = IntegerTypes::kU8S8}, "TensorRT"},
      {{.progress = [](std::string_view stage, int64_t,
                       int64_t) { return stage != "Calibrating"; }},
       "cancelled"},
  };
  for (const auto& [options, message] : cases)
    EXPECT_THAT(QuantizeWith(SmallNetwork(), Images(), options), FailsWith(message));
  EXPECT_THAT(QuantizeGraph(SmallNetwork(), nullptr, {}), FailsWith("needs calibration data"));
  EXPECT_THAT(
      QuantizeWith(ThroughFile(Must(QuantizeWith(SmallNetwork(), Images())).graph), Images()),
      FailsWith("already quantized"));
}

TEST(Dynamic, NeedsNoDataAndTreatsEachRowAlone) {
  const Graph model = ModelFromText(
      "g (float[N,32] x, float[16,32] w, float[16] b) => (float[N,16] y) { y = Gemm<transB = 1, "
      "alpha = 2.0>(x, w, b) }");
  const Graph quantized =
      ThroughFile(Must(QuantizeGraph(model, nullptr, {.approach = Approach::kDynamic})).graph);
  const Tensor rows = Gaussian(1, {2, 32}, {1, 100}, 0);
  const Outcomes both = RunOn(quantized, rows);
  EXPECT_EQ(both.Int8Layers(), 1);
  EXPECT_TRUE(Identical(SliceRows(both.outputs[0], 0, 1),
                        RunOn(quantized, SliceRows(rows, 0, 1)).outputs[0]));
  EXPECT_GT(SqnrOf(both.outputs[0], RunOn(model, rows).outputs[0]), 33);
}

TEST(Dynamic, AutoQuantizesWhatStaticCannot) {
  const Graph model = ModelFromText(
      R"(g (float[1,5,16] x, float[2,64,16] w, float[2,64,16] r, float[16,16] p) => (float[1,2,5,16] y) {
    h = LSTM<hidden_size = 16, direction = "bidirectional">(x, w, r)  y = MatMul(h, p) })",
      {{"w", Gaussian(7, {2, 64, 16}, {0.3})}});
  const Tensor samples = Gaussian(1, {20, 5, 16});
  EXPECT_THAT(Must(QuantizeWith(model, samples)).report.layers[0].reason,
              HasSubstr("--approach auto"));
  const QuantizedModel result = Must(QuantizeWith(model, samples, {.approach = Approach::kAuto}));
  EXPECT_EQ(result.report.layers[0].precision, Precision::kInt8Dynamic);
  EXPECT_EQ(result.report.layers[1].precision, Precision::kInt8Static);
  EXPECT_EQ(RunOn(ThroughFile(result.graph), Gaussian(2, {1, 5, 16})).Int8Layers(), 2);
  EXPECT_GT(SqnrOn(result.graph, model, Gaussian(2, {1, 5, 16})), 30);
}

TEST(Embedding, GetsAScaleForEachRow) {
  const Graph model = ModelFromText(
      "g (int64[N] x, float[1024,64] table) => (float[N,64] y) { y = Gather(table, x) }",
      {{"table", Gaussian(1, {1024, 64}, {100, 1}, 0)}});
  const Graph quantized =
      Must(QuantizeGraph(model, nullptr, {.approach = Approach::kDynamic})).graph;
  EXPECT_LT(Must(ExportModel(quantized)).size(), 1024 * 72);
  EXPECT_GT(SqnrOn(quantized, model, MakeVector<int64_t>({1, 7, 1023})), 40);
}

TEST(Quantize, WritesAFileWholeOrNotAtAll) {
  const std::string input = testing::TempDir() + "/float.onnx";
  const std::string output = testing::TempDir() + "/int8.onnx";
  Must(ExportModelFile(SmallNetwork(), input));
  const Data data{.arrays = {{"x", Images()}}};
  const auto report = Quantize(input, data, output,
                               {.method = RangeMethod::kEntropy, .metadata = {{"owner", "tests"}}});
  ASSERT_TRUE(report) << report.error().message;
  EXPECT_EQ(report->int8_mac_share, 1);
  EXPECT_EQ(report->layers[0].method, RangeMethod::kEntropy);
  EXPECT_LT(report->layers[0].low, -2);
  EXPECT_NEAR(*report->layers[0].input_sqnr_db, 38, 8);
  EXPECT_EQ(Must(ImportModelFile(output)).metadata["owner"], "tests");

  const std::string before = Must(ReadFile(output));
  EXPECT_THAT(Quantize(input, data, output, {.keep_float = {"nothing"}}).error().message,
              HasSubstr("float.onnx"));
  EXPECT_FALSE(Quantize(input, data, output, {.save_statistics = output}));
  EXPECT_FALSE(Quantize(input, data, input));
  EXPECT_EQ(Must(ReadFile(output)), before);
}

}  // namespace
}  // namespace octet::internal
