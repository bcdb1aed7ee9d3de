// Quantization-aware training.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "quant/qdq/weights.h"
#include "quant/samples/array.h"
#include "tests/support/onnx_text.h"
#include "tests/toolkit/train/trainer/fixture.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;
using testing::Key;

class QatTest : public TrainerTest {
 protected:
  // At a rate of 0, on one batch of all samples.
  Trainer Resting(const QatOptions& qat, int64_t steps) {
    TrainOptions options = PlainSgd(0, steps);
    options.qat = qat;
    options.freeze_batch_norm = {.step = 0};
    Data data = Images();
    data.batch = 16;
    return Must(Trainer::Create(model_, data, options));
  }

  // The scale of the model's input before the first step, and after each.
  std::vector<float> InputScales(const QatOptions& qat, int64_t steps) {
    TrainOptions options = PlainSgd(0, steps);
    options.qat = qat;
    options.validation.data = Images();
    Trainer trainer = Must(Trainer::Create(model_, Images(), options));
    std::vector<float> scales = ToFloats(Must(trainer.Weight("x/scale")));
    while (!trainer.done()) {
      Must(trainer.Step());
      scales.push_back(ToFloats(Must(trainer.Weight("x/scale")))[0]);
    }
    return scales;
  }

  double LossOf(const std::string& model) const {
    const std::vector<float> scores = ToFloats(Predict(model, images_));
    double loss = 0;
    for (int i = 0; i < 16; ++i) {
      double sum = 0;
      for (int c = 0; c < 4; ++c) sum += std::exp(scores[4 * i + c]);
      loss += (std::log(sum) - scores[4 * i + classes_.data<int64_t>()[i]]) / 16;
    }
    return loss;
  }

  std::string model_ = Cnn();
};

std::vector<bool> Changes(const std::vector<float>& values) {
  std::vector<bool> changes;
  for (size_t i = 1; i < values.size(); ++i) changes.push_back(values[i] != values[i - 1]);
  return changes;
}

int64_t AdditionsIn(const std::string& model) {
  return std::ranges::count_if(Must(ImportModelFile(model)).nodes,
                               [](const Node& node) { return node.Is("Add"); });
}

QuantizeOptions AllAt(int bits) {
  return {.effort = Effort::kFast,
          .rules = {{.precision = Precision::kInt8Static,
                     .weight = {.bits = bits},
                     .activation = {.bits = bits}}}};
}

TEST_F(QatTest, TheWrittenModelComputesWhatWasTrainedOnCentredChannels) {
  model_ = WriteModel(
      "g (float[N,32] x, float[32,4] w, float[4] b) => (float[N,4] y) { y = Gemm(x, w, b) }");
  images_ = RandomTensor(random_, {16, 32}, 20, 21);
  QatOptions qat{.method = QatMethod::kLsq, .quantize = AllAt(4)};
  qat.quantize.effort = Effort::kDefault;
  Trainer trainer = Resting(qat, 1);
  const std::string written = Finish(trainer);
  ASSERT_GT(AdditionsIn(written), 0) << "the input is not centred";
  const double loss = trainer.report().losses[0];
  EXPECT_NEAR(LossOf(written), loss, 0.01 * loss);
}

TEST_F(QatTest, TrainingStartsFromTheCalibratedModelWhereverTheBiasIs) {
  const std::vector<std::string> layers = {
      "float[32,4] w, float[4] b) => (float[N,4] y) { y = Gemm(x, w, b) }",
      "float[32,4] w, float[4] b) => (float[N,4] y) { y = Gemm<beta=0.5>(x, w, b) }",
      "float[32,4] w, float[1] b) => (float[N,4] y) { y = Gemm(x, w, b) }",
      "float[32,4] w) => (float[N,4] y) { y = MatMul(x, w) }",
      "float[32,4] w, float[4] b) => (float[N,4] y) { p = MatMul(x, w) y = Add(p, b) }",
      R"(float[4,32,1] w) => (float[N,4] y) <int64[1] last = {2}> {
           u = Unsqueeze(x, last)
           v = Abs(u)
           p = Conv(v, w)
           y = Flatten(p) })",
      R"(float[32,4] w, float[4] gamma, float[4] beta, float[4] mean, float[4] var)
           => (float[N,4] y) {
           p = Gemm(x, w)
           y = BatchNormalization(p, gamma, beta, mean, var) })"};
  QatOptions qat{.method = QatMethod::kLsq, .quantize = AllAt(4)};
  qat.quantize.effort = Effort::kDefault;
  for (const std::string& layer : layers) {
    model_ = WriteModel("g (float[N,32] x, " + layer);
    for (const auto& [lowest, method] :
         {std::pair(0.0, QatMethod::kLsq), {20, QatMethod::kLsq}, {20, QatMethod::kObserver}}) {
      qat.method = method;
      qat.disable_observers = {.step = 0};
      SCOPED_TRACE(testing::Message() << layer << " from " << lowest);
      images_ = RandomTensor(random_, {16, 32}, lowest, lowest + 1);
      Data data = Images();
      data.batch = 16;
      const std::string calibrated = folder_.Path("calibrated.onnx");
      Must(Quantize(model_, data, calibrated, qat.quantize));
      if (lowest > 0) {
        EXPECT_GT(AdditionsIn(calibrated), AdditionsIn(model_)) << "the input is not centred";
      }
      Trainer trainer = Resting(qat, 1);
      const std::string written = Finish(trainer);
      EXPECT_THAT(
          ToFloats(Predict(written, images_)),
          testing::Pointwise(testing::FloatNear(2e-3), ToFloats(Predict(calibrated, images_))));
      EXPECT_NEAR(trainer.report().losses[0], LossOf(calibrated), 2e-3);
    }
  }
}

TEST_F(QatTest, ObserversKeepTheCalibratedRoundingOfWeightsThatRest) {
  QatOptions qat{.method = QatMethod::kObserver, .quantize = AllAt(4)};
  qat.quantize.effort = Effort::kDefault;
  Trainer trainer = Resting(qat, 3);
  const auto scales = [&] { return ToFloats(Must(trainer.Weight("fc/weight/scale"))); };
  const std::vector<float> calibrated = scales();
  Must(trainer.Step());
  EXPECT_THAT(scales(), testing::Pointwise(testing::FloatNear(1e-6), calibrated));
  // They still follow weights that grow.
  Tensor weight = Must(trainer.Weight("w4"));
  for (float& value : weight.values<float>()) value *= 2;
  Must(trainer.SetWeight("w4", weight));
  Must(trainer.Step());
  EXPECT_NEAR(scales()[0] / calibrated[0], 1.01, 1e-4);
}

TEST_F(QatTest, CalibrationKeepsPrunedZerosAndLsqStartsFromIt) {
  Graph graph = Must(ImportModelFile(WriteModel(
      "g (float[N,32] x, float[32,32] w, float[32] b) => (float[N,32] y) { y = Gemm(x, w, b) }")));
  const std::span<float> weights = graph.constants.at("w").values<float>();
  for (size_t i = 0; i < weights.size(); i += 3) weights[i] = 0;
  model_ = folder_.Write("pruned.onnx", Must(ExportModel(graph)));
  // Each of the last inputs is the sum of four others, so its weight can make up for theirs.
  images_ = RandomTensor(random_, {128, 32});
  classes_ = RandomTensor(random_, {128}, 0, 3, DType::kInt64);
  for (int64_t row = 0; row < 128; ++row) {
    float* x = images_.data<float>() + row * 32;
    for (int64_t i = 16; i < 32; ++i)
      x[i] = (x[i - 16] + x[(i + 1) % 16] + x[(i + 3) % 16] + x[(i + 7) % 16]) / 8;
  }
  Data data = Images();
  data.batch = 16;
  for (const int bits : {4, 8}) {
    QatOptions qat{.method = QatMethod::kLsq, .quantize = AllAt(bits)};
    qat.quantize.effort = Effort::kDefault;
    const std::string calibrated = folder_.Path("calibrated.onnx");
    Must(Quantize(model_, data, calibrated, qat.quantize));
    const std::vector<float> levels =
        ToFloats(*Must(ImportModelFile(calibrated)).Constant("w/quantized"));
    for (size_t i = 0; i < levels.size(); i += 3) EXPECT_EQ(levels[i], 0) << bits << " bits, " << i;
    Trainer trainer = Resting(qat, 1);
    EXPECT_EQ(ToFloats(*Must(ImportModelFile(Finish(trainer))).Constant("w/quantized")), levels);
  }
}

TEST_F(QatTest, TheWrittenModelComputesWhatWasTrained) {
  std::vector<QatOptions> cases = {
      {.method = QatMethod::kObserver, .preset = QatPreset::kQnnpack},
      {.method = QatMethod::kObserver, .preset = QatPreset::kFbgemm},
      {.method = QatMethod::kLsq, .quantize = {.target = Target::kTensorRt}},
      {.method = QatMethod::kLsq,
       .quantize = {.types = IntegerTypes::kU8U8},
       .learn_zero_points = true},
      // Under the portable bound, asymmetric weights would have 7 bits.
      {.method = QatMethod::kLsq,
       .quantize = {.target = Target::kVnni,
                    .rules = {{.weight = {.scheme = Scheme::kAsymmetric}}}}}};
  for (int bits = 2; bits <= 8; ++bits)
    cases.push_back({.method = QatMethod::kLsq, .quantize = AllAt(bits)});
  for (size_t i = 0; i < cases.size(); ++i) {
    Data data = Images();
    data.batch = 16;
    Trainer trainer = Must(Trainer::Create(model_, data,
                                           {.epochs = 6,
                                            .optimizer = {.learning_rate = 0.01},
                                            .freeze_batch_norm = {.step = 3},
                                            .qat = cases[i],
                                            .threads = 1}));
    for (int step = 0; step < 5; ++step) Must(trainer.Step());
    Must(trainer.Save(folder_.Path("out.onnx")));
    Must(trainer.Step());
    EXPECT_NEAR(LossOf(folder_.Path("out.onnx")), trainer.report().losses.back(), 5e-4)
        << "case " << i;
    EXPECT_TRUE(CheckWithOnnx(Must(ReadFile(folder_.Path("out.onnx")))).ok());
  }
}

TEST_F(QatTest, TrainedWeightsKeepTheBoundAndRunInInt8) {
  const std::string model = WriteModel(
      "wide (float[N,64] x, float[32,64] w) => (float[N,32] y) { y = Gemm<transB=1>(x, w) }");
  const Tensor x = RandomTensor(random_, {16, 64});
  const Tensor labels = RandomTensor(random_, {16, 32}, -9, 9);
  const Data data{.arrays = {{"x", x}, {"labels", labels}}, .batch = 16};
  for (const QatMethod method : {QatMethod::kObserver, QatMethod::kLsq}) {
    Trainer trainer = Must(Trainer::Create(model, data,
                                           {.epochs = 9,
                                            .optimizer = {.learning_rate = 0.02},
                                            .loss = Loss::kMse,
                                            .qat = {.method = method, .quantize = AllAt(8)},
                                            .validation = {.data = data, .metrics = {"mse"}},
                                            .threads = 1}));
    Graph graph = Must(ImportModelFile(Finish(trainer)));
    const TrainReport& report = trainer.report();
    EXPECT_THAT(report.epochs[7].metrics,
                ElementsAre(Key("original.mse"),
                            testing::Pair("qat.mse", testing::DoubleNear(report.losses[8], 1e-3))));
    EXPECT_LT(report.losses.back(), report.losses.front());

    const LayerGeometry geometry{.input_channels = 64, .output_channels = 32};
    const std::vector<WeightGroup> groups = SaturationGroups(geometry, FastestGroupSize(geometry));
    ASSERT_FALSE(groups.empty());
    for (int row = 0; row < 32; ++row)
      EXPECT_TRUE(
          AreSafe(graph.Constant("w/quantized")->values<int8_t>().subspan(row * 64, 64), groups));
    Must(Simplify(graph));
    std::vector<StepProfile> profile;
    Must(Must(Session::Create(graph))->Run(std::vector{x}, {.profile = &profile}));
    EXPECT_EQ(
        std::ranges::count_if(
            profile, [](const StepProfile& step) { return step.int8 && step.multiply_adds > 0; }),
        1);
  }
}

TEST_F(QatTest, FakeQuantizationBeginsAtItsStep) {
  Trainer trainer =
      Resting({.method = QatMethod::kLsq, .quantize = AllAt(3), .start = {.step = 2}}, 4);
  Must(trainer.Run());
  EXPECT_NEAR(trainer.report().losses[0], LossOf(model_), 1e-5);
  EXPECT_THAT(Changes(trainer.report().losses), ElementsAre(false, true, false));
}

TEST_F(QatTest, ObserversMoveOnlyBetweenTheirStepsAndNotInValidation) {
  const std::vector<float> scales = InputScales({.method = QatMethod::kObserver,
                                                 .quantize = AllAt(8),
                                                 .enable_observers = {.step = 1},
                                                 .disable_observers = {.step = 3}},
                                                5);
  EXPECT_THAT(Changes(scales), ElementsAre(false, true, true, false, false));
  const auto [least, most] = std::ranges::minmax(ToFloats(SliceRows(images_, 4, 4)));
  EXPECT_FLOAT_EQ(scales[2], (most - least) / 255);
}

TEST_F(QatTest, TheUpdateableObserverWaitsForItsPeriod) {
  for (const int period : {0, 10, 1}) {
    const std::vector<float> scales = InputScales({.method = QatMethod::kObserver,
                                                   .quantize = AllAt(8),
                                                   .observer = ObserverKind::kUpdateable,
                                                   .observer_period = period},
                                                  5);
    EXPECT_EQ(scales[1], scales[0]) << period;
    EXPECT_EQ(scales[5] != scales[0], period == 1) << period;
  }
}

TEST_F(QatTest, PresetsChooseGranularityAndBits) {
  const auto [least, most] = std::ranges::minmax(ToFloats(images_));
  for (const QatPreset preset : {QatPreset::kFbgemm, QatPreset::kQnnpack}) {
    Trainer trainer = Resting(
        {.method = QatMethod::kObserver,
         .quantize = {.effort = Effort::kFast, .rules = {{.precision = Precision::kInt8Static}}},
         .preset = preset},
        1);
    Must(trainer.Run());
    EXPECT_EQ(Must(trainer.Weight("fc/weight/scale")).size(), preset == QatPreset::kFbgemm ? 4 : 1);
    EXPECT_FLOAT_EQ(ToFloats(Must(trainer.Weight("x/scale")))[0],
                    (most - least) / (preset == QatPreset::kFbgemm ? 127 : 255));
  }
}

TEST_F(QatTest, TheFirstBatchSetsTheScalesOfLsq) {
  const auto expected = [](const Tensor& values, double qmax) {
    double sum = 0;
    for (float value : values.values<float>()) sum += std::abs(value);
    return 2 * sum / values.size() / std::sqrt(qmax);
  };
  const QatOptions qat{
      .method = QatMethod::kLsq, .quantize = AllAt(4), .scales_from_first_batch = true};
  const std::vector<float> scales = InputScales(qat, 3);
  EXPECT_THAT(Changes(scales), ElementsAre(true, false, false));
  EXPECT_NEAR(scales[1], expected(SliceRows(images_, 0, 4), 15), 1e-6);
  Trainer trainer = Resting(qat, 1);
  Must(trainer.Run());
  EXPECT_NEAR(ToFloats(Must(trainer.Weight("fc/weight/scale")))[2],
              expected(SliceRows(Must(trainer.Weight("w4")), 2, 1), 7), 1e-6);
}

TEST_F(QatTest, LsqLearnsScalesAboveEpsilonAndLeavesZeroPoints) {
  TrainOptions options = PlainSgd(1, 1);
  options.qat = {.method = QatMethod::kLsq, .quantize = AllAt(4)};
  Trainer trainer = Must(Trainer::Create(model_, Images(), options));
  trainer.hooks().push_back({"push", [&](TrainEvent event) -> Result<void> {
                               if (event != TrainEvent::kAfterBackward) return {};
                               EXPECT_NE(ToFloats(Must(trainer.Gradient("x/scale")))[0], 0);
                               return trainer.SetGradient("x/scale", MakeVector<float>({100}));
                             }});
  Must(trainer.Run());
  EXPECT_THAT(ToFloats(Must(trainer.Weight("x/scale"))), ElementsAre(FLT_EPSILON));
  EXPECT_THAT(trainer.Gradient("x/zero_point"), FailsWith("not learned"));
}

TEST_F(QatTest, CalibrationByStepsMovesOnlyTheObservers) {
  const TrainOptions options{
      .qat = {.method = QatMethod::kObserver, .quantize = AllAt(8), .calibrate_steps = 32},
      .validation = {.data = Images(), .metrics = {"top1"}, .begin = 99},
      .checkpoint = folder_.Path("state"),
      .threads = 1};
  Trainer trainer = Must(Trainer::Create(model_, Images(), options));
  std::map<std::string, Tensor> before;
  for (const char* name : {"w1", "mean", "x/scale"}) before[name] = Must(trainer.Weight(name));
  Must(trainer.Run());
  for (const auto& [name, value] : before)
    EXPECT_EQ(Identical(Must(trainer.Weight(name)), value), name != "x/scale");
  EXPECT_EQ(trainer.report().losses.size(), 32);
  EXPECT_THAT(trainer.report().epochs.back().metrics,
              ElementsAre(Key("original.top1"), Key("qat.top1")));
  EXPECT_TRUE(ReadFile(options.checkpoint).ok());
}

TEST_F(QatTest, TheDefaultRateOnLabelsShrinksWithTheRoundingStep) {
  // Adam's first step is as large as its rate.
  const auto first_move = [&](int bits) {
    const TrainOptions options{
        .max_steps = 1,
        .freeze_batch_norm = {.step = 0},
        .qat = {.method = QatMethod::kLsq, .quantize = {.activation_bits = bits}},
        .threads = 1};
    Trainer trainer = Must(Trainer::Create(model_, Images(), options));
    const float before = ToFloats(Must(trainer.Weight("b4")))[0];
    Must(trainer.Run());
    return std::abs(ToFloats(Must(trainer.Weight("b4")))[0] - before);
  };
  EXPECT_NEAR(first_move(4) / first_move(8), 16, 1);
}

TEST_F(QatTest, WinsBackWhatFewBitsLoseOnTheExample) {
  const Data data{.path = "examples/fashion_mnist/calibration.npz", .batch = 16};
  TrainOptions options{
      .max_steps = 48,
      .qat = {.method = QatMethod::kLsq,
              .quantize = {.effort = Effort::kFast, .weight_bits = 3, .activation_bits = 3}},
      .validation = {.data = {.path = "examples/fashion_mnist/test.npz", .samples = 300},
                     .metrics = {"top1"},
                     .begin = 99},
      .threads = 1};
  const auto score = [&] {
    Trainer trainer = Must(Trainer::Create("examples/fashion_mnist/model.onnx", data, options));
    Must(trainer.Run());
    return trainer.report().epochs.back().metrics.at("qat.top1");
  };
  const double trained = score();
  options.max_steps = 1;
  options.optimizer.learning_rate = 0;
  options.freeze_batch_norm = {.step = 0};
  constexpr double kFloatTop1 = 0.92;
  EXPECT_GT(trained, (score() + kFloatTop1) / 2);
}

}  // namespace
}  // namespace octet::internal
