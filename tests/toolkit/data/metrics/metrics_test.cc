#include "tests/support/status.h"
#include "toolkit/data/metrics/detection.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;

absl::StatusOr<double> Score(std::string_view name, const Tensor& output, const Tensor& target) {
  OCTET_ASSIGN_OR_RETURN(const MetricKind* kind, FindMetric(name));
  const auto metric = kind->make({});
  OCTET_RETURN_IF_ERROR(metric->Add({output, target}));
  return metric->Value();
}

Tensor Classes(const std::vector<int64_t>& values) { return MakeVector(values); }

TEST(Metrics, TopKRanksTiesLikeArgMaxAndCountsNanAsAMiss) {
  const Tensor scores = MakeTensor<float>(
      {3, 6, 1, 1}, {6, 5, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0, NAN, NAN, NAN, NAN, NAN, NAN});
  EXPECT_DOUBLE_EQ(Must(Score("top1", scores, Classes({0, 1, 0}))), 1 / 3.0);
  EXPECT_DOUBLE_EQ(Must(Score("Top-5", scores, Classes({4, 5, -100}))), 1 / 2.0);
  EXPECT_THAT(Score("top1", scores, Classes({0, 6, 0})), FailsWith("label 6"));
  EXPECT_THAT(Score("top2", scores, scores), FailsWith("top1, top5"));
  EXPECT_DOUBLE_EQ(Must(Score("accuracy", Classes({1, 2}), Classes({1, 3}))), 0.5);
}

// The expected values of the next three tests are those of scikit-learn 1.10 and SciPy 1.18.
const std::vector<float> kProbabilities = {0.1, 0.4, 0.35, 0.8, 0.4, 0.9, 0.2, 0.6};

TEST(Metrics, OneOutputIsAProbabilityOrALogit) {
  const Tensor labels = Classes({0, 0, 1, 1, 1, 1, 0, 0});
  std::vector<float> logits;
  std::vector<float> pairs;
  for (const float share : kProbabilities) {
    logits.push_back(std::log(share / (1 - share)));
    pairs.insert(pairs.end(), {1 - share, share});
  }
  for (const Tensor& output :
       {MakeTensor({8, 1}, kProbabilities), MakeTensor({8}, logits), MakeTensor({8, 2}, pairs)}) {
    SCOPED_TRACE(Describe(output));
    EXPECT_DOUBLE_EQ(Must(Score("top1", output, labels)), 0.625);
    EXPECT_DOUBLE_EQ(Must(Score("roc", output, labels)), 0.78125);
    EXPECT_NEAR(Must(Score("f1", output, labels)), 0.5714285714, 1e-9);
    EXPECT_NEAR(Must(Score("mcc", output, labels)), 0.2581988897, 1e-9);
  }
  for (const Shape& shape : {Shape{1, 1, 2, 4}, {1, 2, 4, 1}, {1, 2, 4}}) {
    for (const uint8_t on : {1, 255}) {
      const Tensor mask = MakeTensor<uint8_t>({1, 2, 4}, {0, 0, on, on, on, on, 0, 0});
      EXPECT_DOUBLE_EQ(Must(Score("miou", MakeTensor(shape, logits), mask)), 0.45);
      EXPECT_EQ(DefaultMetrics(MakeTensor(shape, logits), mask, false)[0], "miou");
    }
  }
}

TEST(Metrics, RocAndMatthewsOfSeveralClasses) {
  const Tensor logits =
      MakeTensor<float>({7, 3}, {2, 1, 0, 0, 3, 1, 1, 0, 2, 1, 2, 0, 0, 1, 4, 3, 0, 2, 0, 2, 1});
  const Tensor labels = Classes({0, 1, 2, 0, 2, 2, 1});
  EXPECT_NEAR(Must(Score("roc", logits, labels)), 0.9, 1e-9);
  EXPECT_NEAR(Must(Score("mcc", logits, labels)), 0.59375, 1e-9);
}

TEST(Metrics, Correlations) {
  const Tensor output = MakeTensor({8, 1}, kProbabilities);
  const Tensor labels = MakeVector<float>({1, 2.5, 2.5, 4, 0, 5, 1, 3});
  EXPECT_NEAR(Must(Score("pearson", output, labels)), 0.85229351, 1e-6);
  EXPECT_NEAR(Must(Score("spearman", output, labels)), 0.79395398, 1e-6);
  EXPECT_NEAR(Must(Score("corr", output, labels)), (0.85229351 + 0.79395398) / 2, 1e-6);
}

// The expected values are those of sacreBLEU 2.6, without its tokenizer.
TEST(Metrics, BleuIsOfTheWholeCorpus) {
  const Tensor found = MakeTensor<int64_t>({2, 7}, {1, 2, 3, 4, 5, 6, 0, 7, 7, 8, 9, 0, 0, 0});
  const Tensor wanted =
      MakeTensor<int64_t>({2, 7}, {1, 2, 3, 4, 6, 5, 3, 7, 8, 9, 1, 2, -100, -100});
  const auto bleu = Must(FindMetric("BLEU"))->make({.end_token = 0});
  Must(bleu->Add({found, wanted}));
  EXPECT_NEAR(bleu->Value(), 0.4215986762, 1e-9);
  EXPECT_THAT(Score("bleu", found, wanted), FailsWith("--end-token"));
  EXPECT_NEAR(Must(Score("bleu", MakeTensor<int64_t>({1, 6}, {1, 2, 4, 3, 5, 6}),
                         MakeTensor<int64_t>({1, 5}, {1, 2, 3, 4, 5}))),
              0.2041241452, 1e-9);
}

TEST(Metrics, SquadF1TakesTheBestSpanOfTheContextAndTheClosestAnswer) {
  // The question, the padding and an end before the start all score more than the span 3 to 5.
  const Tensor starts = MakeTensor<float>({1, 8}, {0, 9, 0, 5, 0, 0, 0, 9});
  const Tensor ends = MakeTensor<float>({1, 8}, {0, 9, 6, 0, 0, 5, 0, 9});
  const auto f1 = Must(FindMetric("SquadF1"))->make({});
  Must(f1->Add({.output = starts,
                .target = MakeTensor<int64_t>({1, 3, 2}, {2, 2, 5, 6, -1, -1}),
                .outputs = {starts, ends},
                .token_ids = MakeTensor<int64_t>({1, 8}, {1, 2, 3, 4, 5, 6, 7, 0}),
                .token_types = MakeTensor<int64_t>({1, 8}, {0, 0, 1, 1, 1, 1, 1, 1}),
                .attention_mask = MakeTensor<int64_t>({1, 8}, {1, 1, 1, 1, 1, 1, 1, 0})}));
  // A precision of 1/3 and a recall of 1/2.
  EXPECT_DOUBLE_EQ(f1->Value(), 0.4);
}

TEST(Metrics, KnowChance) {
  const auto is_at_chance = [](const char* name, int right_of_ten) {
    const auto metric = Must(FindMetric(name))->make({});
    for (int64_t i = 0; i < 200; ++i) {
      const int64_t label = i / 10 % 2;
      const float answer = i % 10 < right_of_ten ? label : 1 - label;
      Must(metric->Add({MakeTensor<float>({1, 1}, {answer}), Classes({label})}));
    }
    return metric->IsAtChance();
  };
  for (const char* name : {"top1", "f1", "mcc", "roc", "pearson", "mse"}) {
    EXPECT_TRUE(is_at_chance(name, 5)) << name;
    EXPECT_FALSE(is_at_chance(name, 8)) << name;
  }
}

TEST(Metrics, ClassesAndDistances) {
  const Tensor scores = MakeTensor<float>({4, 2}, {0, 1, 0, 1, 1, 0, 0, 1});
  const Tensor other = MakeTensor<float>({4, 2}, {0, 3, 2, 1, 1, 0, 0, 1});
  EXPECT_DOUBLE_EQ(Must(Score("agreement", scores, other)), 0.75);
  EXPECT_DOUBLE_EQ(Must(Score("f1", scores, Classes({1, 0, 1, 1}))), 2 / 3.0);
  EXPECT_DOUBLE_EQ(Must(Score("mse", scores, other)), 1);
  EXPECT_DOUBLE_EQ(Must(Score("rmse", scores, other)), 1);
  EXPECT_DOUBLE_EQ(Must(Score("mae", scores, other)), 0.5);
}

TEST(Metrics, MeanIouFindsTheClassAxis) {
  // Both predict 0 0 1 / 1 1 1.
  const Tensor first = MakeTensor<float>({1, 2, 2, 3}, {1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1});
  const Tensor last = MakeTensor<float>({1, 2, 3, 2}, {1, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1});
  const Tensor labels = MakeTensor<uint8_t>({1, 2, 3}, {0, 1, 1, 1, 1, 255});
  EXPECT_DOUBLE_EQ(Must(Score("mIOU", first, labels)), (1 / 2.0 + 3 / 4.0) / 2);
  EXPECT_DOUBLE_EQ(Must(Score("mIOU", last, labels)), (1 / 2.0 + 3 / 4.0) / 2);
}

TEST(Metrics, DefaultsSuitTheLabels) {
  const auto defaults = [](Shape output, const Tensor& labels, bool has_reference = false) {
    return DefaultMetrics(Tensor(DType::kFloat32, std::move(output)), labels, has_reference);
  };
  EXPECT_THAT(defaults({1, 10}, Classes({1}), true),
              ElementsAre("top1", "top5", "agreement", "sqnr_db", "cosine"));
  EXPECT_THAT(defaults({1, 2}, MakeTensor<float>({1, 2}, {0, 1})), ElementsAre("top1", "top5"));
  EXPECT_THAT(defaults({1, 1}, MakeVector<float>({0.5})), ElementsAre("mse", "mae"));
  EXPECT_THAT(defaults({1, 21, 4, 4}, Tensor(DType::kInt64, {1, 4, 4})), ElementsAre("miou"));
  EXPECT_THAT(defaults({1, 84, 85}, Tensor(DType::kFloat32, {1, 3, 5})), ElementsAre("map"));
  EXPECT_THAT(defaults({1, 3, 8, 8}, Tensor(), true), ElementsAre("sqnr_db", "cosine"));
}

double AveragePrecision(ApForm form, const std::vector<Box>& found,
                        const std::vector<Box>& labels) {
  MeanAveragePrecision map(form);
  map.Add(found, labels);
  return map.Value();
}

TEST(Detection, EachFormAveragesItsOwnWay) {
  // A hit, a duplicate, a box in a crowd, and a hit with an overlap of 0.72; one label is missed.
  const std::vector<Box> labels = {
      {0, 0, 0, 10, 10}, {0, 20, 0, 30, 10}, {0, 40, 0, 50, 10}, {0, 0, 50, 99, 99, 1, true}};
  const std::vector<Box> found = {{0, 0, 0, 10, 10, 0.9},
                                  {0, 0, 0, 10, 9, 0.8},
                                  {0, 5, 55, 9, 59, 0.7},
                                  {0, 20, 0, 30, 7.2, 0.6},
                                  {5, 0, 0, 1, 1, 0.5}};
  const double at_half = (34 + 33 * 2 / 3.0) / 101;
  EXPECT_NEAR(AveragePrecision(ApForm::kVoc, found, labels), (1 + 2 / 3.0) / 3, 1e-9);
  EXPECT_NEAR(AveragePrecision(ApForm::kVoc07, found, labels), (4 + 3 * 2 / 3.0) / 11, 1e-9);
  EXPECT_NEAR(AveragePrecision(ApForm::kCoco50, found, labels), at_half, 1e-9);
  EXPECT_NEAR(AveragePrecision(ApForm::kCoco, found, labels), (at_half + 34 / 101.0) / 2, 1e-9);
}

TEST(Detection, DecodesEachLayoutAndSuppressesWithinAClass) {
  // Two cells of stride 8 describe the same box. Both prefer class 1.
  const float log2 = std::log(2.0F);
  const std::vector<std::pair<BoxLayout, Tensor>> outputs = {
      {BoxLayout::kAuto,
       MakeTensor<float>({1, 2, 7}, {1, 0.5, log2, 0, 0.5, 0, 0.8, 0, 0.5, log2, 0, 1, 0, 0.5})},
      {BoxLayout::kYolov5,
       MakeTensor<float>({1, 2, 7}, {8, 4, 16, 8, 0.5, 0, 0.8, 8, 4, 16, 8, 1, 0, 0.5})},
      {BoxLayout::kAuto, MakeTensor<float>({1, 6, 2}, {8, 8, 4, 4, 16, 16, 8, 8, 0, 0, 0.4, 0.5})},
      {BoxLayout::kCorners, MakeTensor<float>({1, 2, 6}, {0, 0, 0, 0, 0, 0, 0, 0, 16, 8, 0.5, 1})}};
  for (const auto& [layout, output] : outputs) {
    const std::vector<Box> boxes =
        Must(DecodeBoxes(output, {1, 3, 8, 16}, {.layout = layout, .strides = {8}}))[0];
    ASSERT_EQ(boxes.size(), 1);
    EXPECT_EQ(boxes[0].category, 1);
    EXPECT_EQ(boxes[0].score, 0.5);
    EXPECT_NEAR(Overlap(boxes[0], {1, 0, 0, 16, 8}), 1, 1e-6);
  }
  EXPECT_THAT(DecodeBoxes(outputs[0].second, {1, 3, 64, 64}, {}), FailsWith("--strides"));
}

}  // namespace
}  // namespace octet::internal
