// Training in float, through the public interface.
#include <algorithm>
#include <cmath>

#include "graph/ir/builder.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "octet/inspect.h"
#include "quant/samples/array.h"
#include "tests/support/onnx_text.h"
#include "tests/toolkit/train/trainer/fixture.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;

float First(const Result<Tensor>& tensor) { return ToFloats(Must(tensor))[0]; }

TEST_F(TrainerTest, TakesAStepThatCanBeWorkedOutByHand) {
  Trainer trainer = Must(Trainer::Create(Doubler(), One(), PlainSgd(0.0625, 1, Loss::kMse)));
  EXPECT_THAT(trainer.WeightNames(), ElementsAre("w"));
  EXPECT_THAT(trainer.Gradient("w"), FailsWith("has no gradient"));
  const std::string trained = Finish(trainer);
  EXPECT_THAT(trainer.report().losses, ElementsAre(16));
  EXPECT_EQ(First(trainer.Gradient("w")), 16);
  EXPECT_EQ(First(Predict(trained, two_)), 2);
  EXPECT_TRUE(CheckWithOnnx(Must(ReadFile(trained))).ok());
  EXPECT_THAT(trainer.Step(), FailsWith("steps have been taken"));
}

TEST_F(TrainerTest, CrossEntropyTakesTheMeanOrTheSum) {
  const std::string model = WriteModel(
      "m (float[N,1] x) => (float[N,2] y) <float[1,2] w = {0, 1}> { s = Gemm(x, w) y = Softmax(s) "
      "}");
  const Tensor x = MakeTensor<float>({3, 1}, {1, 2, 5});
  const Tensor labels = MakeVector<int64_t>({0, 1, -1});
  const double sum = std::log(1 + std::exp(1)) + std::log(1 + std::exp(-2));
  for (const bool summed : {false, true}) {
    TrainOptions options = PlainSgd(0, 1);
    options.sum_loss = summed;
    Trainer trainer =
        Must(Trainer::Create(model, {.arrays = {{"x", x}, {"labels", labels}}}, options));
    Must(trainer.Run());
    EXPECT_NEAR(trainer.report().losses[0], summed ? sum : sum / 2, 1e-5);
    EXPECT_EQ(trainer.report().epochs[0].accuracy, 0.5);
  }
}

TEST_F(TrainerTest, DistillationBringsAModelBackWithoutLabels) {
  Trainer trainer = Must(Trainer::Create(Doubler(), {.arrays = {{"x", two_}}}, PlainSgd(1, 20)));
  Must(trainer.SetWeight("w", MakeTensor<float>({1, 1}, {5})));
  Must(trainer.Run());
  EXPECT_EQ(trainer.report().loss, Loss::kDistill);
  EXPECT_NEAR(First(trainer.Weight("w")), 2, 1e-4);
}

TEST_F(TrainerTest, AFixedBatchSizeAccumulatesTheSameGradient) {
  const Tensor x = MakeTensor<float>({4, 1}, {1, 2, 3, 4});
  for (const char* batch : {"N", "1", "2"}) {
    const std::string model =
        WriteModel(absl::StrCat("m (float[", batch, ",1] x) => (float[", batch,
                                ",1] y) <float[1,1] w = {2}> { y = Gemm(x, w) }"));
    Trainer trainer = Must(Trainer::Create(model, {.arrays = {{"x", x}, {"labels", x}}, .batch = 4},
                                           PlainSgd(0, 1, Loss::kMse)));
    Must(trainer.Run());
    EXPECT_EQ(First(trainer.Gradient("w")), 15) << batch;
  }
}

TEST_F(TrainerTest, CountsTheSamplesInWholeCalls) {
  const Data calls{.read =
                       [&](int64_t index) {
                         return Result(std::map<std::string, Tensor>{
                             {"x", SliceRows(images_, 4 * index, 4)},
                             {"labels", SliceRows(classes_, 4 * index, 4)}});
                       },
                   .calls = 4,
                   .batch = 4};
  const std::string model = Cnn();
  Trainer of_calls = Must(Trainer::Create(model, calls, PlainSgd(0.1, 3)));
  Trainer of_arrays = Must(Trainer::Create(model, Images(), PlainSgd(0.1, 3)));
  Must(of_calls.Run());
  Must(of_arrays.Run());
  EXPECT_EQ(of_calls.report().samples, 16);
  EXPECT_EQ(of_calls.report().batch, 4);
  EXPECT_EQ(of_calls.report().losses, of_arrays.report().losses);
}

TEST_F(TrainerTest, WritesTheBestValidatedModelAlsoAfterResuming) {
  // The weight goes from 2 to 1, 0.5 and 0.25, and validation wants 1.
  TrainOptions options = PlainSgd(0.0625, 2, Loss::kMse);
  options.validation = {.data = {.arrays = {{"x", two_}, {"labels", two_}}}, .metrics = {"mse"}};
  options.checkpoint = folder_.Path("state");
  for (const int64_t steps : {2, 3, 3}) {
    options.max_steps = steps;
    Trainer trainer = Must(Trainer::Create(Doubler(), One(), options));
    EXPECT_EQ(First(Predict(Finish(trainer), two_)), 2);
    EXPECT_EQ(trainer.report().kept_epoch, 1);
    EXPECT_EQ(trainer.report().kept_metrics.at("mse"), 0);
    EXPECT_EQ(trainer.report().losses.back(), steps == 2 ? 4 : 1);
    EXPECT_THAT(trainer.report().warnings, testing::IsEmpty());
    options.resume = options.checkpoint;
  }
}

TEST_F(TrainerTest, NeverWritesAModelWorseThanItsStart) {
  const std::string model = Cnn();
  const Tensor wanted = Predict(model, images_);
  for (const QatMethod method : {QatMethod::kNone, QatMethod::kLsq, QatMethod::kObserver}) {
    TrainOptions options{.epochs = 2, .optimizer = {.learning_rate = 0.05}, .threads = 1};
    options.qat.method = method;
    options.validation.data = {.arrays = {{"x", images_}, {"labels", wanted}}};
    Trainer trainer = Must(Trainer::Create(model, Images(), options));
    Must(trainer.Save(folder_.Path("start.onnx")));
    EXPECT_TRUE(
        Identical(Predict(Finish(trainer), images_), Predict(folder_.Path("start.onnx"), images_)));
    EXPECT_EQ(trainer.report().kept_epoch, 0);
    EXPECT_THAT(trainer.report().warnings, ElementsAre(testing::HasSubstr("score worse")));
  }
}

TEST_F(TrainerTest, ResumingRefusesOtherDataOrSettings) {
  const std::string model = Doubler();
  TrainOptions options = PlainSgd(0.0625, 1, Loss::kMse);
  options.checkpoint = folder_.Path("state");
  Train(model, One(), options);
  options.resume = options.checkpoint;
  for (const Data& data : {Data{.arrays = {{"x", zero_}, {"labels", zero_}}},
                           Data{.arrays = {{"x", two_}, {"labels", two_}}}})
    EXPECT_THAT(Trainer::Create(model, data, options), FailsWith("training data"));
  const std::map<std::string, void (*)(TrainOptions&)> edits = {
      {"learning rate", [](TrainOptions& o) { o.optimizer.learning_rate = 0.1; }},
      {"momentum", [](TrainOptions& o) { o.optimizer.momentum = 0.9; }},
      {"weight decay", [](TrainOptions& o) { o.optimizer.weight_decay = 0.1; }},
      {"schedule", [](TrainOptions& o) { o.optimizer.schedule = RateSchedule::kCosine; }},
      {"reduction", [](TrainOptions& o) { o.sum_loss = true; }}};
  for (const auto& [name, edit] : edits) {
    TrainOptions other = options;
    edit(other);
    EXPECT_THAT(Trainer::Create(model, One(), other), FailsWith(name));
  }
  options.validation.data = One();
  EXPECT_THAT(Trainer::Create(model, One(), options), FailsWith("validation data"));
}

TEST_F(TrainerTest, LearnsWithATransformerBlock) {
  const std::string model = WriteModel(R"(
      encoder (int64[N,3] x, float[9,8] table, float[8,8] wq, float[8] bq, float[8] gain, float[8] shift, float[8,4] out) => (float[N,4] y)
          <int64 first = {0}> {
        e = Gather(table, x)  p = MatMul(e, wq)  q = Add(p, bq)  k = Transpose<perm=[0,2,1]>(e)
        s = MatMul(q, k)  a = Softmax(s)  v = MatMul(a, e)  g = Gelu(v)  r = Add(g, e)
        n = LayerNormalization(r, gain, shift)  t = Gather<axis=1>(n, first)  y = MatMul(t, out)
      })");
  const Tensor tokens = RandomTensor(random_, {16, 3}, 0, 8, DType::kInt64);
  Trainer trainer =
      Must(Trainer::Create(model, {.arrays = {{"x", tokens}, {"labels", classes_}}, .batch = 16},
                           {.epochs = 60, .optimizer = {.learning_rate = 0.05}, .threads = 1}));
  EXPECT_THAT(trainer.WeightNames(), ElementsAre("table", "wq", "bq", "gain", "shift", "out"));
  Must(trainer.Run());
  EXPECT_LT(trainer.report().losses.back(), trainer.report().losses.front() / 4);
}

TEST_F(TrainerTest, BatchNormalizationLearnsItsStatisticsUntilItIsFrozen) {
  const std::string model = WriteModel(
      "m (float[N,1] x) => (float[N,1] y) <float[1] g = {1}, float[1] b = {0}, float[1] mean = "
      "{0}, float[1] var = {1}> { y = BatchNormalization<epsilon=0.0>(x, g, b, mean, var) }");
  const Tensor x = MakeTensor<float>({2, 1}, {1, 3});
  const Tensor zeros(DType::kFloat32, {2, 1});
  TrainOptions options = PlainSgd(0, 3, Loss::kMse);
  options.freeze_batch_norm = {.epoch = 2};
  Trainer trainer =
      Must(Trainer::Create(model, {.arrays = {{"x", x}, {"labels", zeros}}}, options));
  Must(trainer.Run());
  EXPECT_FLOAT_EQ(First(trainer.Weight("mean")), 0.2F);
  EXPECT_FLOAT_EQ(First(trainer.Weight("var")), 1.1F);
  const float frozen = (0.8F * 0.8F + 2.8F * 2.8F) / 2 / 1.1F;
  EXPECT_THAT(trainer.report().losses,
              testing::Pointwise(testing::FloatNear(1e-5F), std::vector{1.0F, frozen, frozen}));
}

TEST_F(TrainerTest, KeepsAMovingAverageThatIsScoredAndExported) {
  TrainOptions options = PlainSgd(0.0625, 2, Loss::kMse);  // The weight goes from 2 to 1 and 0.5.
  options.ema_decay = 0.999;
  options.export_ema = true;
  options.validation.evaluate = [&](const Model& model) {
    return Result(Metrics{{"y", First(Must(model.Run({{"x", two_}}))[0])}});
  };
  Trainer trainer = Must(Trainer::Create(Doubler(), One(), options));
  const std::string trained = Finish(trainer);
  const double average = 0.999 * (0.999 * 2 + 0.001 * 1) + 0.001 * 0.5;
  const Metrics& metrics = trainer.report().epochs.back().metrics;
  EXPECT_THAT(metrics, ElementsAre(testing::Pair("default.y", 1),
                                   testing::Pair("ema.y", testing::DoubleNear(2 * average, 1e-6))));
  EXPECT_EQ(First(Predict(trained, two_)), metrics.at("ema.y"));
}

TEST_F(TrainerTest, HooksRunInOrderAndCanBeChanged) {
  TrainOptions options = PlainSgd(0, 0, Loss::kMse);
  options.epochs = 2;
  options.validation = {.data = One(), .metrics = {"mse"}, .interval = 2};
  Trainer trainer = Must(Trainer::Create(Doubler(), One(), options));
  std::string log;
  const auto hook = [&log](const std::string& name, const char* letters) {
    return TrainHook{name, [&log, letters](TrainEvent event) {
                       log += letters[static_cast<int>(event)];
                       return Result<void>();
                     }};
  };
  trainer.hooks() = {hook("events", "TESgsVvet"), hook("marks", "........."),
                     hook("unwanted", "!!!!!!!!!")};
  std::erase_if(trainer.hooks(), [](const TrainHook& each) { return each.name == "unwanted"; });
  Must(trainer.Step());
  std::ranges::reverse(trainer.hooks());
  Must(trainer.Run());
  EXPECT_EQ(log, "T.E.S.g.s.e..E.S.g.s.V.v.e.t");
  EXPECT_THAT(trainer.report().epochs[0].metrics, testing::IsEmpty());
  EXPECT_THAT(trainer.report().epochs[1].metrics, ElementsAre(testing::Pair("mse", 16)));
}

TEST_F(TrainerTest, AHookCanReplaceAGradientOrEndTheRun) {
  Trainer trainer = Must(Trainer::Create(Doubler(), One(), PlainSgd(1, 5, Loss::kMse)));
  trainer.hooks().push_back(
      {"clip", [&](TrainEvent event) -> Result<void> {
         if (event == TrainEvent::kAfterBackward)
           return trainer.SetGradient("w", MakeTensor<float>({1, 1}, {0.25F}));
         return trainer.report().losses.size() == 2 ? trainer.Step() : Result<void>();
       }});
  EXPECT_THAT(trainer.Run(), FailsWith("a hook may not call"));
  EXPECT_EQ(First(trainer.Weight("w")), 1.5);
  EXPECT_THAT(trainer.SetWeight("w", MakeVector<float>({1, 2})), FailsWith("shape [1,1]"));
  EXPECT_THAT(trainer.Weight("v"), FailsWith("no weight named 'v'"));
}

// Appends a node with a constant to the model, and takes the last node away again.
ModelHook Appending(const char* type, float constant) {
  const auto edited = [](const std::function<void(Graph&)>& edit) {
    return [edit](const std::string& bytes) {
      Graph graph = Must(ImportModel(bytes));
      edit(graph);
      return Result(Must(ExportModel(graph)));
    };
  };
  return {edited([=](Graph& graph) {
            NamePool names(graph);
            GraphBuilder builder(graph, names);
            graph.outputs[0].name = builder.Add(
                type, {graph.outputs[0].name, builder.Constant("by", MakeScalar(constant))});
          }),
          edited([=](Graph& graph) {
            EXPECT_EQ(graph.nodes.back().op.type, type);
            graph.outputs[0].name = graph.nodes.back().input(0);
            graph.nodes.pop_back();
          })};
}

TEST_F(TrainerTest, ModelHooksApplyInOrderAndAreUndoneInReverse) {
  TrainOptions options = PlainSgd(0, 1, Loss::kMse);
  options.model_hooks = {Appending("Add", 1), Appending("Mul", 2)};
  Trainer trainer = Must(Trainer::Create(Doubler(), One(), options));
  const std::string trained = Finish(trainer);
  EXPECT_THAT(trainer.report().losses, ElementsAre(10 * 10));
  EXPECT_EQ(First(Predict(trained, two_)), 4);
}

TEST_F(TrainerTest, AResumedRunEqualsAnUninterruptedOne) {
  const std::string model = Cnn();
  const TrainOptions common{.epochs = 3,
                            .freeze_batch_norm = {.step = 7},
                            .ema_decay = 0.9,
                            .validation = {.data = Images()},
                            .threads = 1};
  const std::vector<PruneRule> rules[] = {
      {{.target_sparsity = 0.5, .method = PruneMethod::kMagnitude}},
      {{.initial_sparsity = 0.3, .target_sparsity = 0.5}},
      {{.target_sparsity = 0.3, .pattern = "channels"}, {.target_sparsity = 0.5}}};
  for (size_t turn = 0;
       const QatOptions& qat :
       {QatOptions{},
        {.method = QatMethod::kObserver, .start = {.step = 2}, .disable_observers = {.epoch = 3}},
        {.method = QatMethod::kLsq,
         .quantize = {.weight_bits = 4},
         .scales_from_first_batch = true}}) {
    TrainOptions options = common;
    options.qat = qat;
    options.pruning = rules[turn++];
    options.checkpoint = folder_.Path("whole.checkpoint");
    const std::string whole = Train(model, Images(), options, "whole.onnx");

    options.checkpoint = folder_.Path("parts.checkpoint");
    for (const int64_t stop : {1, 4, 6}) {
      options.progress = [stop](std::string_view stage, int64_t done, int64_t) {
        return !stage.starts_with("epoch") || done < stop;
      };
      EXPECT_EQ(Must(Trainer::Create(model, Images(), options)).Run().error().code,
                ErrorCode::kCancelled);
      options.resume = options.checkpoint;
    }
    options.progress = nullptr;
    EXPECT_TRUE(Must(ReadFile(Train(model, Images(), options))) == Must(ReadFile(whole)));
    EXPECT_TRUE(Must(ReadFile(options.checkpoint)) ==
                Must(ReadFile(folder_.Path("whole.checkpoint"))));
    options.seed = 1;
    EXPECT_THAT(Trainer::Create(model, Images(), options), FailsWith("another seed"));
  }
}

TEST_F(TrainerTest, ResumesFromACheckpointOfVersion1) {
  TrainOptions options = PlainSgd(0.0625, 2, Loss::kMse);
  options.resume = "tests/toolkit/train/trainer/version1.checkpoint";
  Trainer trainer = Must(Trainer::Create(Doubler(), One(), options));
  EXPECT_EQ(First(trainer.Weight("w")), 1);
  Must(trainer.Run());
  EXPECT_THAT(trainer.report().losses, ElementsAre(16, 4));
}

TEST_F(TrainerTest, ALossThatTurnsNanKeepsTheLastGoodCheckpoint) {
  const Tensor x = MakeTensor<float>({3, 1}, {2, 2, NAN});
  const Tensor zeros(DType::kFloat32, {3, 1});
  const Data data{.arrays = {{"x", x}, {"labels", zeros}}, .batch = 1};
  TrainOptions options = PlainSgd(0.0625, 3, Loss::kMse);
  options.checkpoint = folder_.Path("state");
  options.checkpoint_steps = 1;
  EXPECT_THAT(Must(Trainer::Create(Doubler(), data, options)).Run(),
              FailsWith("step 2 because the loss is NaN"));
  options.resume = options.checkpoint;
  EXPECT_EQ(First(Must(Trainer::Create(Doubler(), data, options)).Weight("w")), 0.5);
}

std::map<std::string, double> Sparsities(const std::string& model) {
  std::map<std::string, double> all;
  for (const WeightInfo& weight : Must(Inspect(model)).weights)
    all[weight.name.substr(0, 2)] = static_cast<double>(weight.zeros) / Product(weight.shape);
  return all;
}

TEST_F(TrainerTest, PrunedZerosSurviveTrainingQatAndExport) {
  TrainOptions options{
      .epochs = 3,
      .pruning = {{.names = {"w[13]", "fc"}, .target_sparsity = 0.5, .end = 1},
                  {.names = {"w3"}, .target_sparsity = 0.75, .end = 2, .pattern = "4x1"}},
      .threads = 1};
  const std::string pruned = Train(Cnn(), Images(), options, "pruned.onnx");
  const std::map<std::string, double> expected = {
      {"w1", 0.5}, {"w2", 0}, {"w3", 0.75}, {"w4", 0.5}};
  EXPECT_EQ(Sparsities(pruned), expected);

  options.qat.method = QatMethod::kLsq;
  const auto together = Sparsities(Train(Cnn(), Images(), options));
  options.pruning.clear();
  const auto afterwards = Sparsities(Train(pruned, Images(), options));
  for (const auto& [name, share] : expected) {
    EXPECT_GE(together.at(name), share);
    EXPECT_GE(afterwards.at(name), share);
  }
}

TEST_F(TrainerTest, AMaskHoldsAfterEveryStepAndFrozenWeightsStay) {
  TrainOptions options = PlainSgd(0.1, 3);
  options.frozen = {"w1"};
  Trainer trainer = Must(Trainer::Create(Cnn(), Images(), options));
  const Tensor frozen = Must(trainer.Weight("w1"));
  Must(trainer.SetMask("b4", MakeVector<int32_t>({1, 0, 0, 1})));
  while (!trainer.done()) {
    Must(trainer.Step());
    EXPECT_THAT(ToFloats(Must(trainer.Weight("b4"))),
                ElementsAre(testing::Ne(0), 0, 0, testing::Ne(0)));
  }
  EXPECT_TRUE(Identical(Must(trainer.Weight("w1")), frozen));
}

TEST_F(TrainerTest, InspectReportsTheStatisticsOfEachWeight) {
  const std::string model = WriteModel(
      "m (float[N,2] x) => (float[N,2] y) <int8[2,2] w = {1, 1, 7, -1}, float s = {0.5}, int8 z = "
      "{1}> { d = DequantizeLinear(w, s, z) y = MatMul(x, d) }");
  const WeightInfo weight = Must(Inspect(model)).weights.at(0);
  EXPECT_EQ(weight.name, "w");
  EXPECT_EQ(weight.zeros, 2);
  EXPECT_THAT((std::vector{weight.mean, weight.mean_magnitude, weight.standard_deviation}),
              ElementsAre(0.5, 1, 1.5));
}

TEST_F(TrainerTest, RefusesWhatCannotWork) {
  const std::string model = Cnn();
  const auto failure = [&](const TrainOptions& options, const Data& data) {
    Result<Trainer> trainer = Trainer::Create(model, data, options);
    return trainer ? StatusOf(trainer->Run()) : StatusOf(trainer);
  };
  const Tensor too_large = MakeVector(Shape(16, 4));
  EXPECT_THAT(failure({}, {.arrays = {{"x", images_}, {"labels", too_large}}}),
              FailsWith("label 4 is not one of the model's classes"));
  EXPECT_THAT(failure({.loss = Loss::kMse}, Images()), FailsWith("do not match the output"));
  EXPECT_THAT(failure({.loss = Loss::kCrossEntropy}, {.arrays = {{"x", images_}}}),
              FailsWith("no labels"));
  EXPECT_THAT(failure({.output = "z"}, Images()), FailsWith("no float32 output named 'z'"));
  EXPECT_THAT(failure({.frozen = {"nothing"}}, Images()), FailsWith("'nothing' matches no"));
  EXPECT_THAT(failure({.frozen = {".*"}}, Images()), FailsWith("depends on no float32 weight"));
  EXPECT_THAT(failure({.qat = {.quantize = {.weight_bits = 4}}}, Images()), FailsWith("add --qat"));
  EXPECT_THAT(failure({.epochs = 2, .pruning = {{.target_sparsity = 0.5, .end = 2}}}, Images()),
              FailsWith("train for longer"));
  EXPECT_THAT(failure({.pruning = {{.target_sparsity = 0.8, .pattern = "2:4"}}}, Images()),
              FailsWith("at most 0.5"));
  EXPECT_THAT(failure({.checkpoint = model}, Images()), FailsWith("input"));
}

}  // namespace
}  // namespace octet::internal
