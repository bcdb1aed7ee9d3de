#include "quant/data/metrics/detection.h"
#include "tests/support/status.h"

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

TEST(Metrics, TopKKnowsABackgroundClass) {
  Tensor scores(DType::kUint8, {1, 1001});
  scores.data<uint8_t>()[8] = 200;
  EXPECT_EQ(Must(Score("top1", scores, Classes({7}))), 1);
  EXPECT_EQ(Must(Score("top1", scores, Classes({8}))), 1);
  EXPECT_EQ(Must(Score("top1", scores, Classes({9}))), 0);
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
