#include "octet/tune.h"

#include <filesystem>
#include <thread>

#include "graph/base/files.h"
#include "graph/ir/builder.h"
#include "graph/onnx/export.h"
#include "octet/inspect.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"
#include "toolkit/tune/journal.h"

namespace octet::internal {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kWidth = 128;
constexpr char kBadLayer[] = "<img src=x onerror=alert(1)>&6";

// Ten linear layers. One reads a few channels that are 300 times larger than the rest, and weighs
// them 300 times less, so that a range for the whole tensor drowns the others.
class PlantedModel : public testing::Test {
 protected:
  PlantedModel() {
    std::filesystem::create_directories(folder_);
    Graph graph;
    NamePool names;
    GraphBuilder builder(graph, names);
    std::string value = names.Take("x");
    graph.inputs = {{value, DType::kFloat32, Shape{-1, 32, kWidth}}};
    for (int layer = 0; layer < 10; ++layer) {
      Tensor weights = RandomTensor(random_, {kWidth, kWidth}, -0.153, 0.153);
      for (int64_t i = 0; i < weights.size(); ++i) {
        if (layer == 5 && i % kWidth < 2) weights.data<float>()[i] *= 300;
        if (layer == 6 && i / kWidth < 2) weights.data<float>()[i] /= 300;
      }
      value = builder.Add("MatMul", {value, builder.Constant("w", weights)});
      graph.nodes.back().name = layer == 6 ? kBadLayer : absl::StrCat("layer", layer);
    }
    graph.outputs = {{value, DType::kFloat32, Shape{-1, 32, kWidth}}};
    Must(ExportModelFile(graph, model_));
    options_.quantize = {.effort = Effort::kFast, .threads = 1};
  }

  TuneReport MustTune() {
    Result<TuneReport> report = Tune(model_, data_, output_, options_);
    if (!report) throw std::runtime_error(report.error().message);
    return *std::move(report);
  }

  // Scores by the SQNR against the first model that it sees, and counts its calls.
  void UseOwnEvaluation() {
    options_.evaluate = [this](const Model& model) -> Result<double> {
      ++evaluations_;
      const Tensor output = model.Run({{"x", samples_}})->front();
      if (!float_output_.defined()) float_output_ = output;
      return std::min(SqnrOf(output, float_output_), 100.0);
    };
    options_.absolute = true;
    options_.max_drop = 100 - 20;
  }

  std::mt19937 random_{1};
  const std::string folder_ =
      testing::TempDir() + "/" + testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string model_ = folder_ + "/model.onnx";
  const std::string output_ = folder_ + "/tuned.onnx";
  const Tensor samples_ = RandomTensor(random_, {8, 32, kWidth});
  const Data data_{.arrays = {{"x", samples_}}};
  TuneOptions options_;
  Tensor float_output_;
  int evaluations_ = 0;
};

TEST_F(PlantedModel, TheBadLayerRanksFirstAndIsTheOnlyFallback) {
  options_.quantize.report_path = folder_ + "/report.html";
  const TuneReport report = MustTune();
  EXPECT_EQ(report.metric, "cosine");
  ASSERT_TRUE(report.goal_met);
  EXPECT_FALSE(report.trials[0].meets_goal);
  EXPECT_LE(report.trials.size(), 5);
  EXPECT_THAT(report.trials[report.best].fallbacks, ElementsAre(kBadLayer));
  EXPECT_NEAR(report.model.int8_mac_share, 0.9, 1e-9);
  EXPECT_EQ(Inspect(output_)->worst_layers.at(0).node, kBadLayer);

  const std::string page = Must(ReadFile(options_.quantize.report_path));
  EXPECT_THAT(page, HasSubstr("Within the accuracy goal"));
  EXPECT_THAT(page, HasSubstr("&lt;img src=x onerror=alert(1)&gt;&amp;6"));
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, Not(HasSubstr("://")));
}

TEST_F(PlantedModel, NeuralCompressorsStrategiesMeetTheCallersOwnGoal) {
  UseOwnEvaluation();
  options_.quantize.method = RangeMethod::kMinMax;
  for (Strategy strategy : {Strategy::kBasic, Strategy::kMse}) {
    options_.strategy = strategy;
    const TuneReport report = MustTune();
    ASSERT_TRUE(report.goal_met);
    EXPECT_EQ(report.best + 1, report.trials.size());
    EXPECT_THAT(report.trials.back().fallbacks, Contains(kBadLayer));
  }
}

TEST_F(PlantedModel, RandomAndExhaustiveKeepToTheTrialBudget) {
  options_.max_drop = -1;
  options_.max_trials = 3;
  for (Strategy strategy : {Strategy::kRandom, Strategy::kExhaustive}) {
    options_.strategy = strategy;
    const TuneReport report = MustTune();
    EXPECT_FALSE(report.goal_met);
    ASSERT_EQ(report.trials.size(), 3);
    EXPECT_EQ(report.trials[report.best].score,
              std::ranges::max(report.trials, {}, &Trial::score).score);
    if (strategy == Strategy::kExhaustive) {
      EXPECT_THAT(report.trials[1].fallbacks, ElementsAre("layer9"));
    }
  }
}

TEST_F(PlantedModel, AnInterruptedSearchLeavesAModelAndResumes) {
  UseOwnEvaluation();
  options_.state_path = folder_ + "/state";
  options_.quantize.progress = [this](std::string_view, int64_t, int64_t) {
    return evaluations_ < 2;
  };
  EXPECT_EQ(Tune(model_, data_, output_, options_).error().code, ErrorCode::kCancelled);
  EXPECT_TRUE(Model::Load(output_));

  options_.quantize.progress = nullptr;
  const TuneReport report = MustTune();
  EXPECT_TRUE(report.goal_met);
  EXPECT_EQ(evaluations_, 2 + report.trials.size());  // Each run scores the float model.
  EXPECT_FALSE(std::filesystem::exists(options_.state_path));
}

TEST_F(PlantedModel, AnUnscoredModelReplacesNoOutput) {
  Must(WriteFile(output_, "older"));
  options_.evaluate = [](const Model&) -> Result<double> {
    return Error{ErrorCode::kInternal, "no score"};
  };
  EXPECT_FALSE(Tune(model_, data_, output_, options_));
  options_.evaluate = nullptr;
  options_.budget_seconds = 1e-9;
  EXPECT_THAT(Tune(model_, data_, output_, options_).error().message, HasSubstr("left as it was"));
  EXPECT_EQ(Must(ReadFile(output_)), "older");
}

TEST_F(PlantedModel, ScoresFromOtherDataOrAnotherEvaluationAreNotResumed) {
  Tensor many = RandomTensor(random_, {40, 32, kWidth});
  options_.eval_data = {.arrays = {{"x", many}}};
  options_.state_path = folder_ + "/state";
  options_.max_trials = 1;
  options_.max_drop = -1;
  const auto starts_anew = [&] {
    return testing::Value(MustTune().model.warnings, Contains(HasSubstr("started anew")));
  };
  EXPECT_FALSE(starts_anew());
  EXPECT_FALSE(starts_anew());
  many.data<float>()[32 * kWidth] += 1;  // In the second sample alone.
  EXPECT_TRUE(starts_anew());

  double score = 1;
  options_.evaluate = [&](const Model&) { return Result(score); };
  MustTune();
  EXPECT_FALSE(starts_anew());
  score = 0.5;
  EXPECT_TRUE(starts_anew());
}

TEST_F(PlantedModel, AnImpossibleGoalEndsWithTheBudgetAndLeavesTheBestModel) {
  options_.budget_seconds = 2;
  options_.max_trials = 1'000'000;
  options_.strategy = Strategy::kRandom;
  options_.max_drop = -1;
  const TuneReport report = MustTune();
  EXPECT_FALSE(report.goal_met);
  EXPECT_THAT(report.model.warnings, Contains(HasSubstr("the time budget ended the search")));
  EXPECT_TRUE(Model::Load(output_));
}

TEST(Journal, OpensVersion1AndRefusesOtherFiles) {
  Journal journal = Must(Journal::Open("tests/toolkit/tune/v1.tuning", 42));
  Must(journal.StartAnewUnless({{0, {0.927}}, {1, {5, 6}}}));
  EXPECT_THAT(Must(journal.Recall(31, 3, [] { return absl::InternalError("measured again"); })),
              ElementsAre(0.91, 2.5, 80000));
  EXPECT_TRUE(Must(Journal::Open("tests/toolkit/tune/v1.tuning", 43)).discarded_another());
  const std::string path = testing::TempDir() + "/notes.txt";
  Must(WriteFile(path, "my own notes\n"));
  EXPECT_THAT(Journal::Open(path, 42), FailsWith("is no tuning state"));
}

}  // namespace
}  // namespace octet::internal
