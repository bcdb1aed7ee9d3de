#include "quant/weight_only/weight_only.h"

#include "quant/weight_only/group_rounding.h"
#include "tests/quant/quantizer/subject.h"
#include "toolkit/data/array_dataset.h"

namespace octet::internal {
namespace {

Tensor Dequantized(const BlockedMatrix& matrix) {
  Tensor values(DType::kFloat32, {matrix.rows(), matrix.depth});
  for (int64_t row = 0; row < matrix.rows(); ++row)
    matrix.DequantizeRow(row, values.data<float>() + row * matrix.depth);
  return values;
}

TEST(GroupRounding, StaysNearWeightsOfAnyShapeAndSize) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 60; ++trial) {
    const GroupFormat format{trial % 2 == 0 ? 4 : 8, int64_t{16} << trial % 3, trial % 5 < 2};
    const float gain = std::array{1e-12F, 1e-3F, 1.0F, 1e9F}[random() % 4];
    const Shape shape = {2 + static_cast<int64_t>(random() % 130),
                         16 + static_cast<int64_t>(random() % 90)};
    const Tensor weights = Gaussian(trial, shape, {gain, 0}, 0);
    const RoundedMatrix rounded = RoundInGroups({weights}, format, {});
    const double sqnr = SqnrOf(Dequantized(rounded.matrix), weights);
    EXPECT_GT(sqnr, format.bits == 4 ? 18 : 40) << trial;
    EXPECT_NEAR(rounded.sqnr_db, sqnr, 0.01);
    const Tensor& scales = rounded.matrix.scales;
    if (gain == 1) {
      EXPECT_TRUE(Identical(Cast(Cast(scales, DType::kFloat16), DType::kFloat32), scales));
    }
  }
}

// The first layer is narrow, so the inputs of the others are correlated.
constexpr char kLayers[] = R"(g (float[N,6] x, float[6,70] a, float[70,90] b, float[50,90] c,
      float[50] d, float[50,40] e) => (float[N,40] y) {
    h = MatMul(x, a) i = MatMul(h, b) j = Tanh(i) k = Gemm<transB = 1>(j, c, d)
    top = ReduceMax<keepdims = 0>(x) low = Neg(top) go = Less(low, top)
    y = If(go) <then_branch = yes () => (float[N,40] t) { t = MatMul(k, e) },
                else_branch = no () => (float[N,40] f) { m = Neg(k) f = MatMul(m, e) }> })";

class WeightOnly : public testing::Test {
 protected:
  QuantizedModel Quantize(bool with_data, int threads = 1, int64_t segment_bytes = 1 << 20) const {
    const auto data = Must(MakeTensorDataset(graph_.inputs, std::span(&samples_, 1)));
    return Must(QuantizeWeightsOnly(graph_, with_data ? data.get() : nullptr, settings_, {threads},
                                    segment_bytes));
  }
  double Sqnr(const QuantizedModel& model) const {
    return SqnrOn(ThroughFile(model.graph), graph_, Gaussian(2, {64, 6}));
  }

  const Graph graph_ = ModelFromText(kLayers);
  const Tensor samples_ = Gaussian(1, {120, 6});
  QuantSettings settings_{.approach = Approach::kWeightOnly, .weight_bits = 4};
};

TEST_F(WeightOnly, DataHelpsHoweverTheModelIsCut) {
  const double nearest = Sqnr(Quantize(false));
  EXPECT_GT(nearest, 14);
  const QuantizedModel whole = Quantize(true);
  EXPECT_GT(Sqnr(whole), nearest + 6);
  EXPECT_NEAR(Sqnr(Quantize(true, 1, 1)), Sqnr(whole), 1);
  for (const auto& [name, value] : Quantize(true, 3).graph.constants)
    EXPECT_TRUE(Identical(value, whole.graph.constants.at(name))) << name;
}

TEST_F(WeightOnly, RulesChooseBitsAndFloatLayers) {
  settings_.rules = {{.match = "Gemm", .weight = {.bits = 8}}};
  settings_.keep_float = {graph_.nodes[1].name};
  std::vector<int> bits;
  for (const LayerReport& layer : Quantize(false).report.layers) {
    bits.push_back(layer.weight_bits);
    EXPECT_EQ(layer.reason.empty(), layer.precision == Precision::kWeightOnly);
  }
  EXPECT_EQ(bits, (std::vector{0, 0, 8, 4, 4}));
}

}  // namespace
}  // namespace octet::internal
