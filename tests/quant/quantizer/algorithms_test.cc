#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "quant/algorithms/clipping.h"
#include "quant/algorithms/refine.h"
#include "quant/algorithms/sensitivity.h"
#include "quant/algorithms/triangle.h"
#include "quant/qdq/weights.h"
#include "tests/quant/quantizer/subject.h"
#include "toolkit/data/array_dataset.h"

namespace octet::internal {
namespace {

// Calibrates once, and gives the SQNR of edited plans on unseen data.
class Experiment {
 public:
  Experiment(Graph model, const Tensor& samples, Tensor unseen, const QuantizeOptions& options = {})
      : model_(std::move(model)),
        unseen_(std::move(unseen)),
        data_(Must(MakeTensorDataset(model_.inputs, std::span(&samples, 1)))),
        calibration_(Must(CalibrateAsAsked(model_, data_.get(), options))) {}

  double SqnrWith(Algorithms algorithms) const {
    QuantPlan plan = calibration_.plan;
    plan.algorithms = algorithms;
    return SqnrOn(Must(ModelBuilder(*calibration_.model, calibration_.moments, 1).Build(plan)),
                  model_, unseen_);
  }

 private:
  Graph model_;
  Tensor unseen_;
  std::unique_ptr<Dataset> data_;
  Calibration calibration_;
};

Tensor Plus(Tensor tensor, float offset) {
  for (float& value : tensor.values<float>()) value += offset;
  return tensor;
}

TEST(Triangle, FactorizesAGramMatrix) {
  constexpr int64_t kSize = 70;
  constexpr int64_t kRows = 100;
  const Tensor x = Gaussian(1, {2, kRows, kPanelLanes});
  const auto entry = [values = x.data<float>()](int64_t row, int64_t column) {
    return values[(column / kPanelLanes * kRows + row) * kPanelLanes + column % kPanelLanes];
  };
  Triangle root(kSize);
  root.AddGram(x.data<float>(), kRows, kRows);
  ASSERT_TRUE(root.Factorize());
  for (int64_t j = 0; j < kSize; ++j) {
    for (int64_t i = 0; i <= j; ++i) {
      double difference = 0;
      for (int64_t row = 0; row < kRows; ++row) difference += entry(row, i) * entry(row, j);
      for (int64_t k = 0; k <= i; ++k) difference -= root.at(k, i) * root.at(k, j);
      ASSERT_NEAR(difference, 0, 1e-3) << i << " " << j;
    }
  }
  EXPECT_FALSE(Triangle(3).Factorize());
}

// The covariance of inputs that are each much like the one before.
float ChainCovariance(int64_t i, int64_t j) { return std::pow(0.8F, std::abs(i - j)); }

std::vector<float> ChainInverse(int64_t size) {
  Triangle root(size);
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t i = 0; i <= j; ++i) root.at(i, j) = ChainCovariance(i, j);
  }
  EXPECT_TRUE(root.Factorize());
  return root.Inverse();
}

TEST(Triangle, InvertsAcrossPanels) {
  for (const int64_t size : {1, 64, 131}) {
    const std::vector<float> inverse = ChainInverse(size);
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j < size; ++j) {
        double product = 0;
        for (int64_t k = 0; k < size; ++k) product += inverse[i * size + k] * ChainCovariance(k, j);
        ASSERT_NEAR(product, i == j, 1e-4) << size << " " << i << " " << j;
      }
    }
  }
}

TEST(Clipping, MeetsTheConditionsOfTheLeastChange) {
  constexpr int64_t kSize = 100;
  constexpr float kLow = -4;
  constexpr float kHigh = 3;
  constexpr float kSlack = 0.05F;
  const std::vector<float> inverse = ChainInverse(kSize);
  for (int seed = 0; seed < 8; ++seed) {
    const std::vector<float> original = ToFloats(Gaussian(seed, {1, kSize}, {2.5}));
    std::vector<float> weights = original;
    std::vector<float> pressures(kSize);
    const double cost = ClipWithCompensation(inverse, kLow, kHigh, weights, pressures);
    const auto excess = [&](int64_t i) {
      return original[i] - std::clamp(original[i], kLow, kHigh);
    };
    double change = 0;
    double plain_change = 0;
    for (int64_t i = 0; i < kSize; ++i) {
      double slope = 0;
      for (int64_t j = 0; j < kSize; ++j) {
        slope += ChainCovariance(i, j) * (original[j] - weights[j]);
        plain_change += excess(i) * ChainCovariance(i, j) * excess(j);
      }
      change += slope * (original[i] - weights[i]);
      // Only a weight at an end of the range may have a slope, and that points outwards.
      EXPECT_NEAR(pressures[i], slope, 1e-3);
      EXPECT_GT(weights[i], (pressures[i] > 0 ? kHigh : kLow) - kSlack);
      EXPECT_LT(weights[i], (pressures[i] < 0 ? kLow : kHigh) + kSlack);
    }
    EXPECT_NEAR(cost, change, 1e-3 * change);
    EXPECT_LT(change, plain_change / 2);
  }
}

TEST(Weights, StayWithinTheSaturationBound) {
  for (const int channels : {3, 6, 16}) {
    for (const Effort effort : {Effort::kFast, Effort::kDefault}) {
      // Weights of one sign and size are the hardest case.
      const Graph model =
          ModelFromText(absl::StrFormat("g (float[N,%d,9,9] x, float[8,%d,3,3] w) => "
                                        "(float[N,8,4,4] y) { y = Conv<strides = [2,2]>(x, w) }",
                                        channels, channels),
                        {{"w", Plus(Gaussian(1, {8, channels, 3, 3}), 4)}});
      const Graph quantized =
          Must(QuantizeWith(model, Gaussian(2, {12, channels, 9, 9}), {.effort = effort})).graph;
      const auto levels = LevelsOf(quantized, *NodesOfType(quantized, "Conv")[0]).values<int8_t>();
      const LayerGeometry geometry{
          .input_channels = channels, .output_channels = 8, .kernel = {3, 3}};
      for (int row = 0; row < 8; ++row) {
        for (const int size : {2, 4})
          EXPECT_TRUE(AreSafe(levels.subspan(row * channels * 9, channels * 9),
                              SaturationGroups(geometry, size)));
      }
      EXPECT_GT(SqnrOn(quantized, model, Gaussian(3, {2, channels, 9, 9})), 32);
    }
  }
}

TEST(Weights, KeepTheBiasOfTinyAndZeroFilters) {
  const Graph model = ModelFromText(
      "g (float[N,8,4,4] x, float[4,8,1,1] w) => (float[N,4,4,4] y) <float[4] b = {3, 3, -2, 0}> { "
      "y = Conv(x, w, b) }",
      {{"w", Gaussian(1, {4, 8, 1, 1}, {1e-8, 1e-30, 0, 0}, 0)}});
  const Graph quantized = Must(QuantizeWith(model, Gaussian(2, {8, 8, 4, 4}))).graph;
  for (const std::vector<float>& scales : ScalesOf(quantized))
    EXPECT_TRUE(
        std::ranges::all_of(scales, [](float scale) { return std::isnormal(scale) && scale > 0; }));
  const Tensor unseen = Gaussian(3, {1, 8, 4, 4});
  EXPECT_TRUE(
      AllClose(RunOn(ThroughFile(quantized), unseen).outputs[0], RunOn(model, unseen).outputs[0]));
}

TEST(Weights, LieAlongTheRightAxisInEveryLayer) {
  const Shape image{40, 16, 3, 3};
  const struct {
    const char* text;
    Shape shape;
    int output_axis;
    Shape samples;
  } cases[] = {
      {"g (float[N,16] x, float[16,16] w, float[16] b) => (float[N,16] y) { y = Gemm<alpha = 2.0, "
       "beta = 0.5>(x, w, b) }",
       {16, 16},
       1,
       {200, 16}},
      {"g (float[N,16] x, float[16,16] w, float[16] b) => (float[N,16] y) { y = Gemm<alpha = 2.0, "
       "beta = 0.5, transB = 1>(x, w, b) }",
       {16, 16},
       0,
       {200, 16}},
      {"g (float[N,16,3,3] x, float[16,16,2,2] w, float[16] b) => (float[N,16,6,6] y) { y = "
       "ConvTranspose<strides = [2,2]>(x, w, b) }",
       {16, 16, 2, 2},
       1,
       image},
      {"g (float[N,16,3,3] x, float[16,4,3,3] w, float[16] b) => (float[N,16,1,1] y) { y = "
       "Conv<group = 4>(x, w, b) }",
       {16, 4, 3, 3},
       0,
       image},
      {"g (float[N,16,9] x, float[16,16,3] w, float[16] b) => (float[N,16,5] y) { y = "
       "Conv<dilations = [2]>(x, w, b) }",
       {16, 16, 3},
       0,
       {40, 16, 9}},
  };
  for (const auto& each : cases) {
    const Graph model =
        ModelFromText(each.text, {{"w", Gaussian(1, each.shape, {1, 0.01}, each.output_axis)}});
    const Graph quantized = Must(QuantizeWith(model, Gaussian(2, each.samples, {1, 10}))).graph;
    const Node* weights = GraphIndex(quantized).Producer(quantized.nodes.back().input(1));
    EXPECT_EQ(weights->op.Int("axis"), each.output_axis) << each.text;
    EXPECT_GT(SqnrOn(quantized, model, Gaussian(3, each.samples, {1, 10})), 33) << each.text;
  }
}

TEST(Weights, AreTheSameHoweverTheModelHoldsThem) {
  for (const char* weights :
       {"w = Constant<value = float[2,2] {1, 0.25, -2, 1}>()",
        "c = Constant<value = float[2,2] {1, -2, 0.25, 1}>()  t = Transpose(c)  w = Identity(t)",
        "c = Constant<value = double[2,2] {1, 0.25, -2, 1}>()  w = Cast<to = 1>(c)"}) {
    const Graph model = ModelFromText(
        absl::StrFormat("g (float[N,2] x) => (float[N,2] y) { %s  y = MatMul(x, w) }", weights));
    const Graph quantized = Must(QuantizeWith(model, Gaussian(1, {4, 2}),
                                              {.effort = Effort::kFast, .target = Target::kVnni}))
                                .graph;
    EXPECT_THAT(ToInts(LevelsOf(quantized, quantized.nodes.back())),
                testing::ElementsAre(testing::AnyOf(63, 64), 32, -127, 127))
        << weights;
  }
}

TEST(Weights, AreFrozenApartForLayersThatShareThem) {
  const Graph model = ModelFromText(
      R"(g (float[N,8,4,4] x, float[8,8,1,1] w, float[8] b) => (float[N,8,4,4] y) <float gain = {100}> {
    a = Conv(x, w, b)  s = Sin(a)  t = Mul(s, gain)  u = Abs(t)  y = Conv(u, w, b) })");
  const Graph quantized = Must(QuantizeWith(model, Gaussian(1, {20, 8, 4, 4}))).graph;
  EXPECT_GT(SqnrOn(quantized, model, Gaussian(2, {4, 8, 4, 4})), 33);
}

TEST(Balance, SmoothsOutlierChannelsBeforeAMatMul) {
  std::vector<float> gains(64, 1);
  gains[3] = gains[40] = 100;
  std::vector<float> inverse;
  inverse.reserve(gains.size());
  for (const float gain : gains) inverse.push_back(1 / gain);
  const Experiment experiment(
      ModelFromText("g (float[N,8,64] x, float[64] gain, float[64,32] w) => (float[N,8,32] y) { n "
                    "= LayerNormalization(x, gain)  y = MatMul(n, w) }",
                    {{"gain", MakeVector(gains)}, {"w", Gaussian(1, {64, 32}, inverse, 0)}}),
      // RangeMethod::kAuto would give up a bit, as room for channels that seldom fire. Without that
      // room, each channel needs enough rows to show its tails.
      Gaussian(2, {400, 8, 64}), Gaussian(3, {8, 8, 64}), {.method = RangeMethod::kMse});
  EXPECT_LT(experiment.SqnrWith({}), 15);
  EXPECT_GT(experiment.SqnrWith({.balance_channels = true}), 33);
}

TEST(Balance, CentresChannelsFarFromZero) {
  const Graph model = ModelFromText(
      "g (float[N,32] x, float[32,32] w) => (float[N,32] y) { a = MatMul(x, w)  y = Sin(a) }");
  const Experiment experiment(model, Plus(Gaussian(1, {300, 32}), 60),
                              Plus(Gaussian(2, {50, 32}), 60));
  EXPECT_GT(experiment.SqnrWith({.balance_channels = true}),
            experiment.SqnrWith({.correct_bias = true}) + 6);
}

TEST(Balance, EqualizesThroughAReluWithoutAddingNodes) {
  const Graph model = ModelFromText(
      "g (float[N,8,8,8] x, float[8,8,1,1] w, float[8,1,3,3] d) => (float[N,8,8,8] y) { a = "
      "Conv(x, w)  r = Relu(a)  y = Conv<group = 8, pads = [1,1,1,1]>(r, d) }",
      {{"w", Gaussian(1, {8, 8, 1, 1}, {1, 0.001}, 0)},
       {"d", Gaussian(2, {8, 1, 3, 3}, {1, 1000}, 0)}});
  const NodeRule per_tensor{.activation = {.granularity = Granularity::kPerTensor}};
  const Tensor samples = Gaussian(3, {20, 8, 8, 8});
  const Tensor unseen = Gaussian(4, {4, 8, 8, 8});
  const Graph quantized = Must(QuantizeWith(model, samples, {.effort = Effort::kFast})).graph;
  EXPECT_TRUE(NodesOfType(quantized, "Mul").empty());
  EXPECT_GT(SqnrOn(quantized, model, unseen), 34);
  EXPECT_LT(
      SqnrOn(Must(QuantizeWith(model, samples, {.effort = Effort::kFast, .rules = {per_tensor}}))
                 .graph,
             model, unseen),
      15);
}

TEST(Balance, FitsMultipliersToTheRowsPeaks) {
  // Two rows in three have their peak in channel 0, and only the third in channel 1.
  const FloatModel model(
      ModelFromText("g (float[N,2] x) => (float[N,3] y) <float[2,3] w = {1, 1, 0, 0, 0, 1}> { y = "
                    "MatMul(x, w) }"),
      {});
  const std::vector<int64_t> channels = {0, 1};
  const std::vector<WeightReader> readers = {{model.layers()[0], channels, {1, 1}, 1e-3}};
  const auto refine = [&](ChannelStart first, ChannelStart second) {
    return RefineMultipliers(std::vector{first, second}, readers);
  };
  // The noise is (2 / a^2 + 1 / b^2) (a^2 + b^2), which is least where (a / b)^4 is 2.
  const std::vector<double> free = refine({1, 9, 0}, {2, 9, 0});
  EXPECT_NEAR(free[0] / free[1], std::pow(2, 0.25), 0.01);
  // Where rounding the input is what counts, each channel fills the range and no more.
  EXPECT_THAT(refine({1, 2, 1}, {1, 3, 1}), testing::ElementsAre(2, 3));
}

TEST(BiasCorrection, RemovesTheMeanErrorOfTheWeights) {
  const Graph model =
      ModelFromText("g (float[N,64] x, float[64,32] w) => (float[N,32] y) { y = MatMul(x, w) }");
  const Experiment experiment(model, Plus(Gaussian(1, {200, 64}), 4),
                              Plus(Gaussian(2, {50, 64}), 4), {.weight_bits = 4});
  EXPECT_GT(experiment.SqnrWith({.correct_bias = true}), experiment.SqnrWith({}) + 9);
}

TEST(BiasCorrection, RemovesTheMeanErrorOfValuesThatCrowdIntoOneStep) {
  const Graph model =
      ModelFromText("g (float[N,64] x, float[64,32] w) => (float[N,32] y) { y = MatMul(x, w) }");
  Tensor samples = Plus(Gaussian(1, {200, 64}, {0.01}), 0.4);
  samples.data<float>()[0] = 255;
  const Experiment experiment(model, samples, Plus(Gaussian(2, {50, 64}, {0.01}), 0.4),
                              {.method = RangeMethod::kMinMax});
  EXPECT_LT(experiment.SqnrWith({}), 1);
  EXPECT_GT(experiment.SqnrWith({.correct_bias = true}), 25);
}

TEST(Balance, GivesDepthwiseChannelsZeroPointsOfTheirOwn) {
  // After the activation, the even channels are small and negative, and the odd ones positive.
  const Graph model = ModelFromText(
      R"(g (float[N,8,16,16] x, float[8,8,1,1] w, float[8,1,3,3] d) => (float[N,8,16,16] y)
    <float[8] b = {-2, 9, -2, 9, -2, 9, -2, 9}> {
    a = Conv(x, w, b)  h = HardSwish(a)  c = Conv<group = 8, pads = [1,1,1,1]>(h, d)  y = Tanh(c) })",
      {{"w", Gaussian(1, {8, 8, 1, 1}, {0.05, 0.5}, 0)},
       {"d", Gaussian(2, {8, 1, 3, 3}, {1, 0.03}, 0)}});
  const Graph quantized = Must(QuantizeWith(model, Gaussian(3, {8, 8, 16, 16}))).graph;
  const Node& quantizer = *NodesOfType(quantized, "QuantizeLinear")[1];
  EXPECT_EQ(ToInts(*quantized.Constant(quantizer.input(2))),
            (std::vector<int64_t>{255, 0, 255, 0, 255, 0, 255, 0}));
  const Tensor unseen = Gaussian(4, {2, 8, 16, 16});
  EXPECT_EQ(RunOn(ThroughFile(quantized), unseen).Int8Layers(), 2);
  EXPECT_GT(SqnrOn(quantized, model, unseen), 38);
}

TEST(Search, MakesALayerDynamicWhereRowsDifferInSize) {
  const Graph model =
      ModelFromText(R"(g (float[N,4,64] x, float[64,64] w, float[64] gain) => (float[N,4,64] y) {
    m = MatMul(x, w)  y = LayerNormalization(m, gain) })");
  const std::vector<float> tokens = {1, 1, 300, 1};
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {40, 4, 64}, tokens)));
  EXPECT_EQ(result.report.layers[0].precision, Precision::kInt8Dynamic);
  EXPECT_GT(SqnrOn(result.graph, model, Gaussian(2, {4, 4, 64}, tokens)), 33);
}

TEST(ErrorFeedback, GainsOnCorrelatedInputs) {
  const Graph model =
      ModelFromText(R"(g (float[N,8,12,12] x, float[16,8,3,3] w) => (float[N,16,12,12] y) {
    smooth = AveragePool<kernel_shape = [5,5], pads = [2,2,2,2]>(x)  y = Conv<pads = [1,1,1,1]>(smooth, w) })");
  const Experiment experiment(model, Gaussian(1, {40, 8, 12, 12}), Gaussian(2, {8, 8, 12, 12}),
                              {.weight_bits = 4});
  EXPECT_GT(experiment.SqnrWith({.error_feedback = true}), experiment.SqnrWith({}) + 3);
}

TEST(ErrorFeedback, GainsByFittingTheScalesOfFewLevels) {
  const Graph model =
      ModelFromText(R"(g (float[N,8,12,12] x, float[70,8,3,3] w) => (float[N,70,10,10] y) {
    smooth = AveragePool<kernel_shape = [5,5], pads = [2,2,2,2]>(x)  y = Conv(smooth, w) })");
  const auto sqnr_with = [&](RangeMethod method) {
    const QuantizeOptions options{
        .weight_bits = 3,
        .rules = {{.precision = Precision::kInt8Static, .weight = {.method = method}}}};
    return SqnrOn(Must(QuantizeWith(model, Gaussian(1, {40, 8, 12, 12}), options)).graph, model,
                  Gaussian(2, {8, 8, 12, 12}));
  };
  // Both start from the same scales.
  EXPECT_GT(sqnr_with(RangeMethod::kAuto), sqnr_with(RangeMethod::kMse) + 0.3);
}

TEST(Search, EndsWithAModelAsGoodAsItsBestTrial) {
  // Most of each image is one value, and the pooling adds up its rounding error.
  const Graph model = ModelFromText(
      R"(g (float[N,4,8,8] x, float[8,4,1,1] w, float[8,8,1,1] v) => (float[N,8,1,1] y) {
    a = Conv(x, w)  b = Conv(a, v)  y = GlobalAveragePool(b) })");
  for (int seed = 0; seed < 12; ++seed) {
    Tensor samples = Gaussian(seed, {10, 4, 8, 8});
    for (int64_t i = 0; i < samples.size(); ++i) {
      if (i % 8 != 0) samples.data<float>()[i] = 0.3F;
    }
    const auto data = Must(MakeTensorDataset(model.inputs, std::span(&samples, 1)));
    const Calibration calibration =
        Must(CalibrateAsAsked(model, data.get(), {.activation_bits = 5, .threads = 1}));
    const QuantizedModel written = Must(FinishModel(calibration, {}));
    if (!calibration.judge) FAIL() << "there were no trials";
    EXPECT_GE(ToDecibels(Must(calibration.judge->NoiseRatio(written.graph))),
              calibration.trial_sqnr_db - 1)
        << seed;
    EXPECT_EQ(written.report.samples, 10);
  }
}

TEST(Search, MayLeaveALayerFloatBesideWorkThatCannotBeInt8) {
  const Graph model = ModelFromText(
      R"(g (float[N,64,64] x, float[64,64] u, float[64,1024] v) => (float[N,64,1024] y) {
    [harmful] a = MatMul(x, u)  b = Tanh(a)  [large] c = MatMul(b, v)
    t = Transpose<perm = [0,2,1]>(x)  s = MatMul(x, t)  y = MatMul(s, c) })");
  const QuantizedModel result = Must(QuantizeWith(
      model, Gaussian(1, {10, 64, 64}), {.rules = {{.match = "harmful", .weight = {.bits = 2}}}}));
  EXPECT_THAT(result.report.layers[0].reason, testing::HasSubstr("of the output error"));
  EXPECT_EQ(result.report.layers[0].precision, Precision::kFloat32);
  EXPECT_GT(result.report.int8_mac_share, 0);
}

TEST(Sensitivity, RanksAPlantedBadLayerFirstAndOnlyThatFallsBack) {
  std::string weights;
  std::string nodes;
  for (int i = 0; i < 10; ++i) {
    absl::StrAppendFormat(&weights, ", float[64,64] w%d", i);
    absl::StrAppendFormat(&nodes, " [layer%d] m%d = MatMul(%s, w%d)  v%d = Tanh(m%d)", i, i,
                          i == 0 ? "x" : absl::StrCat("v", i - 1), i, i, i);
  }
  const Graph model = ModelFromText(
      absl::StrFormat("g (float[N,8,64] x%s) => (float[N,8,64] v9) { %s }", weights, nodes));
  const QuantizeOptions options{.effort = Effort::kBest,
                                .rules = {{.match = "layer6", .weight = {.bits = 2}}}};
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {40, 8, 64}), options));
  for (const LayerReport& layer : result.report.layers) {
    EXPECT_EQ(layer.precision == Precision::kFloat32, layer.name == "layer6") << layer.name;
    EXPECT_EQ(layer.output_sqnr_db.value_or(99) < 20, layer.name == "layer6") << layer.name;
  }
  EXPECT_THAT(result.report.layers[6].reason, testing::HasSubstr("of the output error"));
  EXPECT_GT(SqnrOn(result.graph, model, Gaussian(2, {4, 8, 64})), 25);
}

}  // namespace
}  // namespace octet::internal
