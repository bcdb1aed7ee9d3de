#include "quant/comparison/comparison.h"

#include <algorithm>
#include <numeric>

#include "tests/support/graphs.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using Row = std::array<float, 6>;  // A box, its score and its class.

constexpr char kRanked[] = R"(g (float[1,500] s, float[500,6] all) => (float[1,100,6] y)
    <int64[1] k = {100}> { v, i = TopK(s, k)  y = Gather(all, i) })";
constexpr char kSuppressed[] =
    R"(g (float[1,N,4] b, float[1,1,N] s) => (float[M,4] boxes, float[M] scores, int64[M] classes)
    <int64 one = {1}, int64 two = {2}, int64[2] rows = {-1, 4}, int64[1] flat = {-1}> {
  picked = NonMaxSuppression(b, s)  at = Gather<axis = 1>(picked, two)
  classes = Gather<axis = 1>(picked, one)  bs = Reshape(b, rows)  ss = Reshape(s, flat)
  boxes = Gather(bs, at)  scores = Gather(ss, at) })";

std::vector<Row> Detections(int seed, int count) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> pixel(0, 600);
  std::vector<Row> rows;
  for (int i = 0; i < count; ++i) {
    const float x = pixel(random);
    const float y = pixel(random);
    rows.push_back({x, y, x + 40, y + 30, 0.9F - 0.005F * i, static_cast<float>(random() % 5)});
  }
  return rows;
}

std::vector<Tensor> Joined(const std::vector<Row>& rows) {
  std::vector<float> values;
  for (const Row& row : rows) values.insert(values.end(), row.begin(), row.end());
  return {MakeTensor({1, std::ssize(rows), 6}, values)};
}

std::vector<Tensor> Apart(const std::vector<Row>& rows) {
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<int64_t> classes;
  for (const Row& row : rows) {
    boxes.insert(boxes.end(), row.begin(), row.begin() + 4);
    scores.push_back(row[4]);
    classes.push_back(static_cast<int64_t>(row[5]));
  }
  return {MakeTensor({std::ssize(rows), 4}, boxes), MakeVector(scores), MakeVector(classes)};
}

std::vector<OutputError> Compare(const char* model, const std::vector<Tensor>& reference,
                                 const std::vector<Tensor>& actual) {
  Comparison comparison(ParseGraph(model));
  comparison.Add(comparison.Keep(reference, {}), actual, {});
  return comparison.Errors();
}

TEST(Comparison, TakesRankedRowsInAnyOrder) {
  const std::vector<Row> wanted = Detections(1, 100);
  std::vector<Row> rows = wanted;
  std::ranges::shuffle(rows, std::mt19937(2));
  const OutputError shuffled = Compare(kRanked, Joined(wanted), Joined(rows))[0];
  EXPECT_EQ(shuffled.sqnr_db, INFINITY);
  EXPECT_EQ(shuffled.found_share, 1);

  const auto with_others_at = [&](int first, int count) {
    rows = wanted;
    std::copy_n(Detections(3, 100).begin() + first, count, rows.begin() + first);
    return Compare(kRanked, Joined(wanted), Joined(rows))[0];
  };
  EXPECT_EQ(with_others_at(90, 10).found_share, 0.9);
  EXPECT_GT(with_others_at(90, 10).sqnr_db, 25);
  EXPECT_LT(with_others_at(0, 10).sqnr_db, kLeastGoodSqnr);
}

TEST(Comparison, SeesWrongScoresAndClassesBesideRightBoxes) {
  const std::vector<Row> wanted = Detections(1, 100);
  for (const int column : {4, 5}) {
    std::vector<Row> rows = wanted;
    for (Row& row : rows) row[column] = column == 4 ? row[4] / 4 : row[5] + 1;
    EXPECT_LT(Compare(kRanked, Joined(wanted), Joined(rows))[0].sqnr_db, kLeastGoodSqnr) << column;
  }
}

TEST(Comparison, MatchesSuppressedRowsAcrossOutputsOfAnyLength) {
  const std::vector<Row> wanted = Detections(1, 40);
  std::vector<Row> rows(wanted.rbegin() + 1, wanted.rend());
  for (const OutputError& output : Compare(kSuppressed, Apart(wanted), Apart(rows))) {
    EXPECT_EQ(output.found_share, 39.0 / 40) << output.name;
    EXPECT_GT(output.sqnr_db, 18) << output.name;
    EXPECT_EQ(output.resized_share, 0);
    EXPECT_EQ(output.decides, output.name != "classes");
  }
  EXPECT_LT(Compare(kSuppressed, Apart(wanted), Apart({}))[0].sqnr_db, kLeastGoodSqnr);
  EXPECT_LT(Compare(kSuppressed, Apart({}), Apart(wanted))[0].sqnr_db, kLeastGoodSqnr);
  EXPECT_EQ(Compare(kSuppressed, Apart({}), Apart({}))[0].sqnr_db, INFINITY);
}

TEST(Comparison, KeepsTheOrderOfOtherOutputsAndNotesTheirLength) {
  constexpr char kPlain[] = "g (float[N] x) => (float[N] y) { y = Relu(x) }";
  const Tensor wanted = MakeVector<float>({1, 2, 3, 4});
  EXPECT_LT(Compare(kPlain, {wanted}, {MakeVector<float>({4, 3, 2, 1})})[0].sqnr_db, 2);
  const OutputError longer = Compare(kPlain, {wanted}, {MakeVector<float>({1, 2, 3, 4, 5})})[0];
  EXPECT_EQ(longer.resized_share, 1);
  EXPECT_EQ(longer.most_resizing, 0.25);
  EXPECT_EQ(longer.sqnr_db, 0);
  EXPECT_EQ(Compare(kPlain, {wanted}, {MakeVector<float>({1, 2, 3, NAN})})[0].sqnr_db, -INFINITY);
}

}  // namespace
}  // namespace octet::internal
