#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "quant/samples/array.h"
#include "tests/quant/quantizer/subject.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<float> kUnevenGains = {1, 0.02, 0.3, 5, 0.1};

// What each QuantizeLinear reads, without the suffixes of scaling.
std::vector<std::string> QuantizedValues(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node* node : NodesOfType(graph, "QuantizeLinear"))
    names.push_back(node->input(0).substr(0, node->input(0).find('/')));
  return names;
}

struct Pattern {
  const char* name;
  const char* nodes;  // From a [N,8,32,32] "a" to a "z" of the same shape.
  std::vector<std::string> quantized;
};

class Between : public testing::TestWithParam<Pattern> {};

// The first layer's channels differ 250 times in size, so each pattern must carry their scales.
TEST_P(Between, TwoConvolutions) {
  Tensor last = Gaussian(2, {8, 8, 1, 1}, {1, 50, 3.3, 0.2, 10});
  const Graph model = ModelFromText(
      absl::StrFormat(
          R"(g (float[N,4,32,32] x, float[8,4,1,1] w0, float[8,8,1,1] w9, float[8,8,3,3] w, float[8,1,3,3] d, float[8,8,1,1] p) => (float[N,8,H,W] y)
        <float zero = {0}, float three = {3}, float six = {6}, int64[1] one = {1}, int64[1] i0 = {0}, int64[1] i5 = {5}, int64[1] i8 = {8}, int64[2] parts = {5, 3},
         float[4] twice = {1, 1, 2, 2}, int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
        a = Conv(x, w0)  %s  y = Conv(z, w9) })",
          GetParam().nodes),
      {{"w0", Gaussian(1, {8, 4, 1, 1}, kUnevenGains, 0)},
       {"w9", last},
       {"w", Gaussian(3, {8, 8, 3, 3}, {0.002, 0.00004, 0.0006, 0.01, 0.0002}, 0)}});
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(4, {8, 4, 32, 32})));
  EXPECT_THAT(QuantizedValues(result.graph),
              testing::UnorderedElementsAreArray(GetParam().quantized));
  const Tensor unseen = Gaussian(5, {1, 4, 32, 32});
  EXPECT_GT(SqnrOn(result.graph, model, unseen), 29);
  EXPECT_EQ(
      RunOn(ThroughFile(result.graph), unseen).Int8Layers(),
      std::ranges::count(result.report.layers, Precision::kInt8Static, &LayerReport::precision));
}

INSTANTIATE_TEST_SUITE_P(
    Placement, Between,
    testing::Values(
        Pattern{"Relu", "z = Relu(a)", {"x", "z"}},
        Pattern{"Silu", "s = Sigmoid(a)  z = Mul(a, s)", {"x", "z"}},
        Pattern{"HardSwish",
                "s = Add(a, three)  c = Clip(s, zero, six)  m = Mul(a, c)  z = Div(m, six)",
                {"x", "z"}},
        Pattern{"Depthwise",
                "s = HardSwish(a)  z = Conv<group = 8, pads = [1,1,1,1]>(s, d)",
                {"x", "s", "z"}},
        Pattern{"Residual",
                "c = Conv<pads = [1,1,1,1]>(a, w)  s = Add(c, a)  z = Relu(s)",
                {"x", "a", "z"}},
        Pattern{"ResidualLast",
                "c = Conv<pads = [1,1,1,1]>(a, w)  s = HardSwish(c)  z = Add(a, s)",
                {"x", "a", "z"}},
        Pattern{"Moves",
                "m = MaxPool<kernel_shape = [2,2], strides = [2,2]>(a)  r = Resize(m, , twice)  z "
                "= Pad<mode = \"edge\">(r, pads)",
                {"x", "a", "m", "r", "z"}},
        Pattern{"SplitAndConcat",
                "l, r = Split<axis = 1>(a, parts)  m = MaxPool<kernel_shape = [3,3], pads = "
                "[1,1,1,1]>(r)  z = Concat<axis = 1>(l, m)",
                {"x", "a", "l", "r", "m", "z"}},
        Pattern{"SliceAndConcat",
                "l = Slice(a, i0, i5, one)  r = Slice(a, i5, i8, one)  m = MaxPool<kernel_shape = "
                "[3,3], pads = [1,1,1,1]>(r)  z = Concat<axis = 1>(l, m)",
                {"x", "a", "l", "r", "m", "z"}},
        Pattern{"SqueezeAndExcite",
                "g = GlobalAveragePool(a)  f = Conv(g, p)  s = HardSigmoid(f)  z = Mul(a, s)",
                {"x", "a", "z"}},
        Pattern{"FloatReader", "s = Sin(a)  z = Mul(s, six)", {"x", "z"}}),
    [](const auto& info) { return info.param.name; });

TEST(Placement, KeepsADecodeTailFloat) {
  const Graph model = ModelFromText(
      R"(g (float[N,8,8,8] x, float[4,8,1,1] wb, float[2,8,1,1] ws) => (float[N,6,8,8] y) <float size = {640}> {
    b = Conv(x, wb)  u = Sigmoid(b)  boxes = Mul(u, size)  s = Conv(x, ws)  scores = Sigmoid(s)  y = Concat<axis = 1>(boxes, scores) })");
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {20, 8, 8, 8})));
  EXPECT_THAT(QuantizedValues(result.graph), ElementsAre("x"));
  const Tensor unseen = Gaussian(2, {1, 8, 8, 8});
  const auto scores = [&](const Graph& graph) {
    return SliceRows(RunOn(graph, unseen).outputs[0].Reshaped({6, 64}), 4, 2);
  };
  EXPECT_TRUE(AllClose(scores(ThroughFile(result.graph)), scores(model), 0.02, 0));
}

TEST(Placement, PassesNoGraphOutputThroughEightBits) {
  const Graph model = ModelFromText(
      R"(g (float[N,32] x, float[32,2] w1, float[2,32] w2) => (float[N,2] y, float[N,32] z) { y = MatMul(x, w1)  z = MatMul(y, w2) })",
      {{"w1", Gaussian(1, {32, 2}, {1, 0.001})}});
  const Graph quantized = ThroughFile(Must(QuantizeWith(model, Gaussian(2, {200, 32}))).graph);
  const Tensor unseen = Gaussian(3, {100, 32});
  const auto small_channel = [&](const Graph& graph) {
    std::vector<float> values = ToFloats(RunOn(graph, unseen).outputs[0]);
    for (size_t i = 0; i < values.size(); i += 2) values[i] = 0;
    return MakeVector(values);
  };
  EXPECT_GT(SqnrOf(small_channel(quantized), small_channel(model)), 33);
}

TEST(Placement, LeavesMasksSoftmaxNormsAndTheResidualStreamFloat) {
  for (const char* mask : {"-3.4e38", "-inf", "-10000"}) {
    const Graph model = ModelFromText(absl::StrFormat(
        R"(g (float[N,4,64] x, float[64] gain, float[64,64] wq, float[64,64] wk, float[64,64] wo) => (float[N,4,64] y)
      <float[4] mask = {0, 0, 0, %s}> {
      n = LayerNormalization(x, gain)  q = MatMul(n, wq)  k = MatMul(n, wk)  t = Transpose<perm = [0,2,1]>(k)  s = MatMul(q, t)
      m = Add(s, mask)  p = Softmax(m)  v = MatMul(p, n)  o = MatMul(v, wo)  y = Add(o, x) })",
        mask));
    const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {50, 4, 64})));
    EXPECT_THAT(QuantizedValues(result.graph), ElementsAre("n", "v"));
    EXPECT_THAT(result.report.layers[2].reason, HasSubstr("not a constant"));
    EXPECT_GT(SqnrOn(result.graph, model, Gaussian(2, {4, 4, 64})), 45);
  }
}

TEST(Placement, KeepsAReluBeforeASymmetricQuantizer) {
  const Graph model = ModelFromText(
      "g (float[N,32] x, float[32,32] w1, float[32,8] w2) => (float[N,8] y) { a = MatMul(x, w1)  r "
      "= Relu(a)  y = MatMul(r, w2) }");
  const Graph quantized =
      Must(QuantizeWith(model, Gaussian(1, {100, 32}), {.target = Target::kTensorRt})).graph;
  EXPECT_EQ(NodesOfType(quantized, "Relu").size(), 1);
  EXPECT_GT(SqnrOn(quantized, model, Gaussian(2, {50, 32})), 30);
}

TEST(Placement, QuantizesTheBranchThatRanAndNamesTheOther) {
  const Graph model = ModelFromText(R"(g (float[1,2] x) => (float[1,2] y) <float limit = {100}> {
    m = ReduceMax<keepdims = 0>(x)  c = Less(m, limit)
    y = If(c) <then_branch = t () => (float[1,2] a) <float[2,2] w1 = {1, 2, -3, 0.7}> { a = MatMul(x, w1) },
               else_branch = e () => (float[1,2] b) <float[2,2] w2 = {4, 3, 2, 1}> { b = MatMul(x, w2) }> })");
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {100, 2})));
  const auto never_ran = testing::Field(&LayerReport::reason, HasSubstr("never ran"));
  EXPECT_THAT(result.report.layers,
              testing::UnorderedElementsAre(
                  never_ran, testing::Field(&LayerReport::precision, Precision::kInt8Static)));
  const Graph loaded = ThroughFile(result.graph);
  EXPECT_TRUE(AllClose(RunOn(loaded, MakeTensor<float>({1, 2}, {200, 1})).outputs[0],
                       MakeTensor<float>({1, 2}, {802, 601})));
  const Outcomes taken = RunOn(loaded, MakeTensor<float>({1, 2}, {1, 1}));
  EXPECT_EQ(taken.Int8Layers(), 1);
  EXPECT_TRUE(AllClose(taken.outputs[0], MakeTensor<float>({1, 2}, {-2, 2.7}), 0.15));
}

TEST(Placement, ListsALayerTooSmallToGain) {
  const Graph model = ModelFromText(
      "g (float[N,256] x, float[256,64] w1, float[64,2] w2) => (float[N,2] y) { a = MatMul(x, w1)  "
      "r = Relu(a)  y = MatMul(r, w2) }");
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {4, 256})));
  EXPECT_THAT(QuantizedValues(result.graph), ElementsAre("x"));
  EXPECT_THAT(result.report.layers[1].reason, HasSubstr("too small"));
  EXPECT_DOUBLE_EQ(result.report.int8_mac_share, 256.0 / 258);
}

}  // namespace
}  // namespace octet::internal
