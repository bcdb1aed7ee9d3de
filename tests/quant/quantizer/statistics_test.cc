#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "graph/base/files.h"
#include "graph/onnx/export.h"
#include "quant/calibration/range.h"
#include "quant/calibration/statistics_file.h"
#include "quant/samples/array.h"
#include "tests/quant/quantizer/subject.h"
#include "toolkit/data/array_dataset.h"

namespace octet::internal {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr char kTwoLayers[] =
    R"(g (float[N,16] x, float[16,16] w1, float[16,8] w2) => (float[N,8] y) {
  a = MatMul(x, w1)  r = Relu(a)  y = MatMul(r, w2) })";

Histogram HistogramOf(std::span<const float> values) {
  Histogram histogram;
  AddToHistograms(values, 1, std::span(&histogram, 1));
  return histogram;
}

Range RangeOf(std::span<const float> values, RangeOptions options) {
  return Distribution(HistogramOf(values)).ChooseRange(options);
}

Tensor Reversed(const Tensor& samples) {
  std::vector<Tensor> rows;
  for (int64_t row = samples.shape()[0] - 1; row >= 0; --row)
    rows.push_back(SliceRows(samples, row, 1));
  return Must(JoinRows(rows));
}

TEST(Histogram, DependsOnNeitherOrderNorLayoutNorMerging) {
  for (int seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<float> values = ToFloats(Gaussian(seed, {1, 600}));
    for (float& value : values)
      value = random() % 5 == 0
                  ? 0
                  : std::ldexp(value, static_cast<int>(random() % (12 * seed + 1)) - 6 * seed);
    const Histogram whole = HistogramOf(values);
    EXPECT_EQ(whole.total(), 600);
    EXPECT_EQ(whole.max, std::ranges::max(values));
    std::ranges::sort(values, {}, [](float value) { return std::abs(value); });
    for (const int64_t inner : {1, 5}) {
      std::vector<Histogram> channels(40);
      for (size_t first = 0; first < values.size(); first += 200)
        AddToHistograms(std::span(values).subspan(first, 200), inner, channels);
      Histogram merged;
      for (const Histogram& channel : channels) merged.Merge(channel);
      EXPECT_EQ(merged.counts, whole.counts) << seed;
      EXPECT_EQ(merged.min, whole.min);
    }
  }
}

TEST(Range, EveryMethodKeepsAnAsymmetricUniformRange) {
  std::mt19937 random(1);
  const Tensor values = RandomTensor(random, {20000}, -8, 2);
  for (const RangeMethod method :
       {RangeMethod::kAuto, RangeMethod::kMinMax, RangeMethod::kPercentile, RangeMethod::kEntropy,
        RangeMethod::kMse}) {
    const Range range = RangeOf(values.values<float>(), {method});
    EXPECT_NEAR(range.low, -8, 0.2) << static_cast<int>(method);
    EXPECT_NEAR(range.high, 2, 0.2) << static_cast<int>(method);
  }
}

TEST(Range, MatchesWhatIsKnownOfTheNormalDistribution) {
  std::vector<float> values = ToFloats(Gaussian(2, {1, 100000}));
  EXPECT_NEAR(RangeOf(values, {.method = RangeMethod::kPercentile, .percentile = 99}).high, 2.576,
              0.05);
  // Max (1960): the best 16 even steps are 0.335 apart.
  EXPECT_NEAR(RangeOf(values, {.method = RangeMethod::kMse, .levels = 16}).width() / 15, 0.335,
              0.02);
  values[0] = 1e6;
  EXPECT_LT(RangeOf(values, {RangeMethod::kPercentile}).high, 5);
  values[0] = 16;
  EXPECT_LT(RangeOf(values, {RangeMethod::kEntropy}).high, 10);
  EXPECT_EQ(RangeOf(values, {RangeMethod::kMinMax}).high, 16);
}

TEST(Range, AutoLeavesRoomBeyondFewSamples) {
  const std::vector<float> few = ToFloats(Gaussian(3, {1, 50}));
  const Distribution unseen(HistogramOf(ToFloats(Gaussian(4, {1, 50000}))));
  const auto error_of = [&](RangeMethod method) {
    const Range range = RangeOf(few, {method});
    return unseen.Error(range, range.width() / 255);
  };
  EXPECT_LT(10 * error_of(RangeMethod::kAuto), error_of(RangeMethod::kMinMax));
}

TEST(Calibration, GivesTheSameBytesForAnyOrderBatchSizeAndThreadCount) {
  const Graph model = ModelFromText(kTwoLayers);
  const Tensor samples = Gaussian(1, {60, 16}, {1, 30});
  const std::string expected = Must(ExportModel(Must(QuantizeWith(model, samples)).graph));
  EXPECT_EQ(
      Must(ExportModel(Must(QuantizeWith(model, Reversed(samples), {.threads = 2}, 7)).graph)),
      expected);
}

TEST(Calibration, TreatsSamplesOfSeveralLengthsAsTheirValuesJoined) {
  const Graph model =
      ModelFromText("g (float[1,T,16] x, float[16,8] w) => (float[1,T,8] y) { y = MatMul(x, w) }");
  struct Ragged : Dataset {
    Tensor rows = Gaussian(1, {84, 16});
    int64_t batch_count() const override { return 3; }
    int64_t sample_count() const override { return 3; }
    absl::StatusOr<Batch> Read(int64_t index) const override {
      constexpr int64_t kStarts[] = {0, 3, 20, 84};
      const int64_t length = kStarts[index + 1] - kStarts[index];
      return Batch{{SliceRows(rows, kStarts[index], length).Reshaped({1, length, 16})}};
    }
  } const ragged;
  EXPECT_EQ(ScalesOf(Must(QuantizeGraph(model, &ragged, {.threads = 1})).graph),
            ScalesOf(Must(QuantizeWith(model, ragged.rows.Reshaped({1, 84, 16}))).graph));
}

TEST(Calibration, NeedsNoMoreMemoryForMoreSamples) {
  const Graph model = ModelFromText(
      "g (float[1,512] x, float[512,512] w, float[512,4] v) => (float[1,4] y) { a = MatMul(x, w)  "
      "r = Relu(a)  y = MatMul(r, v) }");
  struct Generated : Dataset {
    int64_t count = 0;
    int64_t batch_count() const override { return count; }
    int64_t sample_count() const override { return count; }
    absl::StatusOr<Batch> Read(int64_t index) const override {
      Tensor row(DType::kFloat32, {1, 512});
      row.data<float>()[index % 512] = 1 + index;
      return Batch{{row}};
    }
  } data;
  const auto peak_with = [&](int64_t samples) {
    data.count = samples;
    size_t peak = 0;
    const auto look = [&peak](std::string_view, int64_t, int64_t) {
      const struct mallinfo heap = mallinfo();
      peak = std::max<size_t>(peak, heap.uordblks + heap.hblkhd);
      return true;
    };
    Must(QuantizeGraph(model, &data, {.threads = 1, .progress = look}));
    return peak;
  };
  const size_t few = peak_with(10);
  EXPECT_LE(peak_with(1000), few * 1.05);
}

TEST(Calibration, DoesNotCountTheRowsThatFillAFixedBatch) {
  const Graph model =
      ModelFromText("g (float[4,16] x, float[16,8] w) => (float[4,8] y) { y = MatMul(x, w) }");
  const Tensor samples = Gaussian(1, {10, 16});
  const auto data = Must(MakeTensorDataset(model.inputs, std::span(&samples, 1)));
  const Calibration calibration = Must(CalibrateAsAsked(model, data.get(), {.threads = 1}));
  EXPECT_EQ(calibration.model->statistics().samples, 10);
  EXPECT_EQ(calibration.model->StatisticsOf("x")->count(), 160);
}

TEST(Calibration, ReportsValuesThatAreNotFiniteAndLeavesThemOut) {
  const Graph model = ModelFromText(kTwoLayers);
  Tensor samples = Gaussian(1, {200, 16});
  samples.data<float>()[3 * 16] = std::numeric_limits<float>::quiet_NaN();
  samples.data<float>()[3 * 16 + 5] = std::numeric_limits<float>::infinity();
  const QuantizedModel result = Must(QuantizeWith(model, samples));
  EXPECT_THAT(result.report.warnings,
              Contains(HasSubstr("'x' held 2 NaN or infinite values, first in sample 3")));
  EXPECT_GT(SqnrOn(result.graph, model, Gaussian(2, {50, 16})), 30);
}

TEST(Calibration, FlagsATensorThatIsZeroThroughout) {
  const Graph model = ModelFromText(kTwoLayers, {{"w1", Tensor(DType::kFloat32, {16, 16})}});
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {20, 16})));
  EXPECT_THAT(result.report.warnings, Contains(HasSubstr("'r' was zero throughout")));
  EXPECT_THAT(result.report.layers[1].reason, HasSubstr("zero throughout"));
  EXPECT_THAT(ScalesOf(result.graph), testing::Each(testing::Each(testing::Gt(0))));
}

TEST(Calibration, FlagsATensorThatIsEmptyThroughout) {
  const Graph model =
      ModelFromText("g (float[1,T,16] x, float[16,8] w) => (float[1,T,8] y) { y = MatMul(x, w) }");
  const QuantizedModel result = Must(QuantizeWith(model, Tensor(DType::kFloat32, {1, 0, 16})));
  EXPECT_THAT(result.report.warnings, Contains(HasSubstr("'x' was empty throughout")));
  EXPECT_EQ(result.report.layers[0].precision, Precision::kFloat32);
}

TEST(StatisticsFile, MergedHalvesGiveTheScalesOfTheWhole) {
  const Graph model = ModelFromText(kTwoLayers);
  const Tensor samples = Gaussian(1, {200, 16}, {1, 30});
  const std::vector<std::string> files = {testing::TempDir() + "/first.stats",
                                          testing::TempDir() + "/second.stats"};
  for (const int half : {0, 1})
    Must(
        QuantizeWith(model, SliceRows(samples, half * 100, 100), {.save_statistics = files[half]}));
  const QuantizedModel merged = Must(QuantizeGraph(model, nullptr, {.statistics_files = files}));
  EXPECT_EQ(merged.report.samples, 200);
  EXPECT_EQ(ScalesOf(merged.graph), ScalesOf(Must(QuantizeWith(model, samples)).graph));

  const Graph changed = ModelFromText(kTwoLayers, {{"w2", Gaussian(9, {16, 8})}});
  EXPECT_THAT(QuantizeGraph(changed, nullptr, {.statistics_files = files}),
              FailsWith("first.stats: the statistics were collected on another model"));
  EXPECT_THAT(QuantizeWith(changed, samples, {.statistics_files = files}),
              FailsWith("another model"));
}

TEST(StatisticsFile, ReadsFormatOneAndRefusesEveryDamage) {
  const std::string bytes = Must(ReadFile("tests/quant/quantizer/version1.stats"));
  const Statistics statistics = Must(ParseStatistics(bytes));
  EXPECT_EQ(statistics.samples, 2);
  EXPECT_EQ(statistics.shapes.at("x"), (Shape{1, 2}));
  EXPECT_EQ(statistics.tensors.at("x").channels[0].counts,
            HistogramOf(std::vector{1.0F, 3.0F}).counts);
  EXPECT_EQ(statistics.tensors.at("x").min(), -2);
  EXPECT_EQ(SerializeStatistics(statistics), bytes);
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] ^= 0x11;
    EXPECT_FALSE(ParseStatistics(damaged).ok()) << i;
    EXPECT_FALSE(ParseStatistics(bytes.substr(0, i)).ok()) << i;
  }
  EXPECT_THAT(ParseStatistics("OCTETSTATS\x02"), FailsWith("format 2"));
}

}  // namespace
}  // namespace octet::internal
