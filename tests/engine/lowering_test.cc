// Each case names the kernels that a graph must become, and holds them to the unfused result.
#include "tests/engine/harness.h"

namespace octet::internal {
namespace {

struct Case {
  const char* name;
  const char* inputs;
  const char* nodes;
  const char* steps;
  double least_sqnr = 100;  // Lower where a value is quantized: a tie may round the other way.
};

const Case kCases[] = {
    {"ResidualBlock", "float[2,8,6,5] x, float[8,8,3,3] w, float[8] wb", R"(
      a = Conv <pads = [1,1,1,1]> (x, w, wb)  b = Add(x, a)  y = Relu(b))",
     "Reorder Conv+Add+Relu Output"},
    {"ActivationThenAffineThenResidual",
     "float[1,8,6,5] x, float[8,1,3,3] w, float[8,1,1] ws, float[1] wt", R"(
      a = Conv <pads = [1,1,1,1], group = 8> (x, w)  b = HardSwish(a)  c = Mul(ws, b)  d = Add(c, wt)  y = Add(d, x))",
     "Reorder Conv+HardSwish+Mul+Add+Add Output"},
    {"BroadcastAddIsNoResidual", "float[1,4,3,3] x, float[1,4,1,1] g, float[4,4,1,1] w",
     "a = Conv(x, w)  y = Add(a, g)", "Reorder Conv Add Output"},
    {"ConvOf1D", "float[2,4,9] x, float[6,2,3] w",
     "y = Conv <group = 2, strides = [2], pads = [2,0]> (x, w)", "Reorder Conv Output"},
    {"PoolsOf1D", "float[2,4,9] x, float[6,4,3] w", R"(
      axes = Constant <value = int64[1] {2}> ()
      a = Conv(x, w)  b = AveragePool <kernel_shape = [3], pads = [1,1]> (a)  y = ReduceMax(b, axes))",
     "Reorder Conv AveragePool ReduceMax"},
    {"ResizeWritesTheOutputsLayout", "float[2,3,4,4] x, float[5,3,1,1] w", R"(
      scales = Constant <value = float[4] {1,1,3,2}> ()
      a = Conv(x, w)  y = Resize <mode = "linear"> (a, , scales))",
     "Reorder Conv Reorder Resize"},
    {"ConvOf3D", "float[1,2,4,5,3] x, float[3,2,2,2,2] w", "y = Conv(x, w)", "Reorder Conv Output"},
    {"GroupedConvTranspose", "float[1,4,5,5] x, float[4,3,3,3] w, float[6] wb", R"(
      a = ConvTranspose <group = 2, strides = [2,2], output_padding = [1,0], pads = [1,0,0,1]> (x, w, wb)  y = Clip(a, zero, six))",
     "Reorder ConvTranspose+Clip Output"},
    {"WeightsKnownAtRunTime", "float[1,3,5,5] x, float[4,3,3,3] k, float[4] b", "y = Conv(x, k, b)",
     "Reorder Conv Output"},
    {"TensorFlowLayoutNeedsNoReorder", "float[1,5,5,3] x, float[4,3,3,3] w", R"(
      a = Transpose <perm = [0,3,1,2]> (x)  b = Conv(a, w)  y = Transpose <perm = [0,2,3,1]> (b))",
     "Conv"},
    {"Gemm", "float[5,3] x, float[5,5] w, float[5] wb",
     "y = Gemm <transA = 1, transB = 1, beta = 0.5> (x, w, wb)", "Reorder Gemm"},
    {"BatchedProduct", "float[2,1,3,4] x, float[3,5,4] k",
     "t = Transpose <perm = [0,2,1]> (k)  y = MatMul(x, t)", "MatMul"},
    {"Int8Chain", "float[1,3,9,9] x, int8[8,3,3,3] w1, int8[8,8,1,1] w2, float[8] wb", R"(
      a = QDQ(x, 0.0081, 128)  k1 = DQ(w1, 0.0093)  b = Conv <pads = [1,1,1,1]> (a, k1, wb)  c = Relu(b)
      d = QDQ(c, 0.0113, 0)  e = MaxPool <kernel_shape = [2,2]> (d)  f = QDQ(e, 0.0113, 0)
      k2 = DQ(w2, 0.0107)  g = Conv(f, k2)  y = Add(g, f))",
     "Quantize Conv+Relu MaxPool Conv+Add Output", 55},
    {"SignedActivations", "float[1,4,5,5] x, int8[4,4,3,3] w", R"(
      a = QDQ(x, 0.0081, -3)  k = DQ(w, 0.0093)  b = Conv <pads = [1,1,1,1]> (a, k)  y = QDQ(b, 0.0213, -7))",
     "Quantize Conv Output", 50},
    {"Int8ConcatCopiesNothing", "float[1,4,4,4] x, int8[8,4,1,1] w1, int8[4,12,1,1] w2", R"(
      a = QDQ(x, 0.0081, 128)  k1 = DQ(w1, 0.0093)  b = Conv(a, k1)  c = QDQ(b, 0.0081, 128)
      d = Concat <axis = 1> (c, a)  e = QDQ(d, 0.0081, 128)  k2 = DQ(w2, 0.0107)  y = Conv(e, k2))",
     "Quantize Conv Conv Output", 55},
    {"ConcatRequantizes", "float[1,4,3,3] x", R"(
      a = QDQ(x, 0.0081, 128)  b = QDQ(x, 0.0173, 100)  c = Concat <axis = 1> (a, b, a)  y = QDQ(c, 0.0081, 128))",
     "Quantize Quantize Concat Concat Concat Output", 50},
    {"Int8ChannelShuffle", "float[1,8,3,3] x, int8[4,4,1,1] w", R"(
      split = Constant <value = int64[5] {1,2,4,3,3}> ()  join = Constant <value = int64[4] {1,8,3,3}> ()
      a = QDQ(x, 0.0081, 128)  b = Reshape(a, split)  c = Transpose <perm = [0,2,1,3,4]> (b)  d = Reshape(c, join)
      e, f = Split <axis = 1, num_outputs = 2> (d)  g = QDQ(f, 0.0081, 128)  k = DQ(w, 0.0093)  y = Conv(g, k))",
     "Quantize Reshape Conv Output"},
    {"Int8ResizeAndPad", "float[1,4,3,3] x, int8[4,4,3,3] w", R"(
      scales = Constant <value = float[4] {1,1,2,2}> ()  pads = Constant <value = int64[8] {0,0,0,0,0,0,1,0}> ()
      a = QDQ(x, 0.0081, 128)  b = Resize(a, , scales)  c = Pad(b, pads)  d = QDQ(c, 0.0081, 128)  k = DQ(w, 0.0093)  y = Conv(d, k))",
     "Quantize Resize Pad Pad Conv Output"},
    {"ResizeQuantizesPerChannel", "float[1,4,3,3] x, float[4,1,1] wpositive, int8[4,4,1,1] w", R"(
      scales = Constant <value = float[4] {1,1,2,2}> ()
      a = Resize <mode = "linear"> (x, , scales)  b = Mul(a, wpositive)  c = QDQ(b, 0.0081, 128)
      k = DQ(w, 0.0093)  y = Conv(c, k))",
     "Reorder Resize Conv Output", 50},
    {"Int8ConvTransposeToTwoChannels", "float[2,8,3,5] x, int8[8,2,2,2] w, float[2] wb", R"(
      a = QDQ(x, 0.0081, 128)  k = DQ(w, 0.0093)  b = ConvTranspose <strides = [2,2]> (a, k, wb)  y = Sigmoid(b))",
     "Quantize ConvTranspose+Sigmoid Output"},
    {"SqueezeAndExcitation", "float[2,8,4,4] x, float[8,8,1,1] w", R"(
      a = Conv(x, w)  b = GlobalAveragePool(a)  c = Conv(b, w)  d = HardSigmoid(c)  y = Mul(a, d))",
     "Reorder Conv GlobalAveragePool Conv+HardSigmoid Mul Output"},
    {"SmoothedInt8FeedForward",
     "float[2,5,16] x, float[16] wg, float[16] wpositive, float[16] wt, int8[16,24] w1, "
     "int8[24,16] w2, float[24] wb",
     R"(
      a = LayerNormalization(x, wg)  b = Mul(a, wpositive)  c = Add(b, wt)  d = QDQ(c, 0.0081, 128)
      k1 = DQ(w1, 0.0193)  e = MatMul(d, k1)  f = Add(wb, e)  g = Gelu(f)  h = QDQ(g, 0.0071, 30)
      k2 = DQ(w2, 0.0107)  i = MatMul(h, k2)  y = Add(i, a))",
     "LayerNormalization MatMul+Add+Gelu MatMul+Add", 55},
    {"Int8Embedding", "int64[2,3] x, int8[2,6] w", "t = DQ(w, 0.01)  y = Gather(t, x)",
     "Gather Gather"},
    {"AttentionWithAddedMask",
     "float[2,5,3,8] q, float[2,7,3,8] k, float[2,7,3,4] v, float[2,1,1,7] m", R"(
      a = Transpose <perm = [0,2,1,3]> (q)  b = Transpose <perm = [0,2,3,1]> (k)  c = Transpose <perm = [0,2,1,3]> (v)
      a2 = Mul(a, six)  d = MatMul(a2, b)  e = Div(d, six)  f = Add(m, e)  p = Softmax(f)
      n = IsNaN(p)  p2 = Where(n, zero, p)  g = MatMul(p2, c)  y = Transpose <perm = [0,2,1,3]> (g))",
     "Attention"},
    {"AttentionJoinsHeadsAfterAnIdleReshape",
     "float[1,2,5,4] q, float[1,2,4,5] k, float[1,2,5,4] v", R"(
      heads = Constant <value = int64[4] {1,2,5,4}> ()  joined = Constant <value = int64[3] {1,5,8}> ()
      a = MatMul(q, k)  p = Softmax(a)  b = MatMul(p, v)  c = Reshape(b, heads)
      d = Transpose <perm = [0,2,1,3]> (c)  e = Reshape(d, joined)  y = Tanh(e))",
     "Reorder Attention Tanh"},
    {"AttentionWithWhereMask", "float[3,4,8] q, float[3,8,4] k, float[3,4,8] v, bool[4,4] m", R"(
      low = Constant <value = float {-3.4e38}> ()
      a = MatMul(q, k)  b = Where(m, low, a)  p = Softmax(b)  y = MatMul(p, v))",
     "Reorder Attention Attention"},
    {"MildFillIsNotAMask", "float[3,4,8] q, float[3,8,4] k, float[3,4,8] v, bool[4,4] m", R"(
      a = MatMul(q, k)  b = Where(m, six, a)  p = Softmax(b)  y = MatMul(p, v))",
     "MatMul Where Softmax MatMul"},
    {"ShapeArithmeticFolds", "float[2,3,4] x", R"(
      s = Shape <start = 1> (x)  c = ConstantOfShape <value = float[1] {2}> (s)  y = Mul(x, c))",
     "Mul"},
    {"DataDependentShapeCutsThePlan", "float[4,4] x, int8[4,3] w", R"(
      a = QDQ(x, 0.0081, 128)  b = Greater(x, zero)  n = NonZero(b)  first = Constant <value = int64 {0}> ()  rows = Gather(n, first)
      c = Gather(x, rows)  d = QDQ(c, 0.0081, 128)  k = DQ(w, 0.01)  e = MatMul(d, k)  m = ReduceMax(a)  y = Add(e, m))",
     "Quantize Greater Dequantize ReduceMax NonZero Gather Quantize MatMul Add"},
};

class LoweringTest : public testing::TestWithParam<Case> {};

TEST_P(LoweringTest, FusesAndMatchesTheReference) {
  const Case& test = GetParam();
  const Graph graph = MakeGraph(test.inputs, test.nodes);
  const bool int8 = std::string_view(test.inputs).find("int8") != std::string_view::npos;
  for (Isa isa : {Isa::kBaseline, DetectIsa()}) {
    const Outcome outcome = RunBothWays(graph, {.threads = 2, .isa = isa});
    EXPECT_EQ(outcome.Steps(), test.steps);
    EXPECT_GE(SqnrOf(outcome.actual, outcome.expected), test.least_sqnr);
    for (const StepProfile& step : outcome.profile) {
      EXPECT_TRUE(step.multiply_adds == 0 || step.int8 == int8) << step.op << " on " << step.kernel;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, LoweringTest, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace octet::internal
