#include "engine/simplify.h"
#include "tests/graph/passes/forms.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

using ::testing::UnorderedElementsAre;

const std::string kNorm = "float[4] G, float[4] H, float[4] M, float[4] P";
const std::string kConv =
    "float[N,4,5,5] x, float[4,4,3,3] W, float[4] B, float[4,1,1] C, " + kNorm;
const std::string kLinear = "float[N,4] x, float[4,4] W, float[4] B, float[1,4] C, " + kNorm;
const std::string kBatchNorm = " y = BatchNormalization(c, G, H, M, P)";

TEST(LayerFolding, BatchNorm) {
  ExpectForms({
      {"Conv", kConv, "c = Conv(x, W, B)" + kBatchNorm},
      {"Conv", kConv, "c = Conv(x, W)" + kBatchNorm},
      {"Conv", "float[1,4,7] x, float[4,2,3] W, " + kNorm,
       "c = Conv<group = 2>(x, W)" + kBatchNorm},
      {"ConvTranspose", kConv, "c = ConvTranspose(x, W, B)" + kBatchNorm},
      {"ConvTranspose", "float[1,6,3,3] x, float[6,2,2,2] W, " + kNorm,
       "c = ConvTranspose<group = 2>(x, W)" + kBatchNorm},
      {"Gemm", kLinear, "c = Gemm<alpha = 2.0, beta = 0.5>(x, W, B)" + kBatchNorm},
      {"Gemm", kLinear, "c = Gemm<alpha = 2.0, beta = 0.5, transB = 1>(x, W, C)" + kBatchNorm},
      {"MatMul Add", kLinear, "c = MatMul(x, W)" + kBatchNorm},
      {"MatMul Mul Add", "float[2,4,4] x, float[4,4] W, " + kNorm, "c = MatMul(x, W)" + kBatchNorm},
      {"Conv Relu Mul Add", kConv, "a = Conv(x, W) c = Relu(a)" + kBatchNorm},
      {"Conv Mul Add Add", kConv,
       "c = Conv(x, W) n = BatchNormalization(c, G, H, M, P) y = Add(c, n)"},
  });
}

TEST(LayerFolding, Arithmetic) {
  ExpectForms({
      {"Conv", kConv,
       "c = Conv(x, W) m = Mul(C, c) a = Add(m, C) d = Div(a, three) s = Sub(C, d) y = Sub(s, "
       "one)"},
      {"Conv Div", kConv, "c = Conv(x, W) y = Div(C, c)"},
      {"Conv Div", kConv, "c = Conv(x, W) y = Div(c, zero)"},
      {"Conv Add", "float[1,4,6,6] x, float[4,4,3,3] W, float[4] B",
       "c = Conv(x, W) y = Add(c, B)"},
      {"Gemm", kLinear, "c = Gemm(x, W) m = Mul(c, B) y = Add(m, C)"},
      {"Gemm Mul", "float[2,4] x, float[4,4] W, float[2,4] C", "c = Gemm(x, W, C) y = Mul(c, two)"},
      {"MatMul", kLinear, "c = MatMul(x, W) y = Mul(c, B)"},
      {"MatMul Add", kLinear, "c = MatMul(x, W) a = Add(B, c) m = Mul(a, C) y = Sub(m, one)"},
      {"MatMul Mul", "float[4] x, float[4,4] W, float[1,4] C", "c = MatMul(x, W) y = Mul(c, C)"},
  });
}

TEST(LayerFolding, Padding) {
  const auto pad = [](const std::string& amounts, const std::string& rest) {
    return "p = Constant<value_ints = [" + amounts + "]>() a = " + rest +
           " y = Conv<pads = [1, 0, 0, 1]>(a, W)";
  };
  ExpectForms({
      {"Conv", kConv, pad("0, 0, 1, 2, 0, 0, 0, 3", "Pad(x, p)")},
      {"Conv", kConv, pad("1, 2", "Pad(x, p, zero, last)")},
      {"Pad Conv", kConv, pad("0, 0, 1, 1, 0, 0, 1, 1", "Pad(x, p, one)")},
      {"Pad Conv", kConv, pad("0, 0, 1, 1, 0, 0, 1, 1", "Pad<mode = \"edge\">(x, p)")},
      {"Pad Conv", kConv, pad("1, 0, 1, 1, 0, 0, 1, 1", "Pad(x, p)")},
      {"Pad Conv", kConv, pad("0, 0, -1, 1, 0, 0, 1, 1", "Pad(x, p)")},
  });
}

TEST(LayerFolding, LeavesValuesThatAreOutputs) {
  const Graph graph = SimplifyAndCompare(
      ParseWithWeights("g (" + kConv + ") => (float[] c, float[] y, float[] r) { c = Conv(x, W)" +
                       kBatchNorm + " r = Relu(y) }"));
  EXPECT_EQ(OperatorTypes(graph), "Conv Mul Add Relu");
}

TEST(LayerFolding, GivesLayersThatShareWeightsTheirOwn) {
  ExpectForms({{"Conv Conv Add", kConv, R"(a = Conv(x, W, B) b = Conv(x, W, B)
      m = BatchNormalization(a, G, H, M, P) n = BatchNormalization(b, H, G, B, P) y = Add(m, n))"}});
}

TEST(LayerFolding, KeepsTheLayersNameAndRemembersTheOthers) {
  Graph graph = ParseForm(
      {"", kConv,
       "[conv] c = Conv(x, W) [bn] n = BatchNormalization(c, G, H, M, P) [gain] y = Mul(n, two)"});
  Graph for_training = graph;
  Must(Simplify(graph));
  EXPECT_EQ(graph.nodes[0].name, "conv");
  EXPECT_EQ(graph.nodes[0].input(1), "W");
  EXPECT_THAT(graph.nodes[0].origins, UnorderedElementsAre("bn", "gain"));
  Must(Simplify(for_training, {.fold_batch_norm = false}));
  EXPECT_EQ(OperatorTypes(for_training), "Conv BatchNormalization Mul");
}

TEST(Transposes, CancelAroundElementwiseOperators) {
  const std::string inputs = "float[N,5,5,4] x, float[4,4,1,1] W, float[4] B";
  const std::string first =
      "a = Transpose<perm = [0, 3, 1, 2]>(x) b = Conv(a, W) c = Transpose<perm = [0, 2, 3, 1]>(b) ";
  const std::string second = " e = Transpose<perm = [0, 3, 1, 2]>(d) f = Conv(e, W) ";
  const std::string back = "g = Transpose<perm = [0, 2, 3, 1]>(f) ";
  ExpectForms({
      {"Transpose Conv Clip Conv Add Relu Transpose", inputs,
       first + "h = Add(c, B) d = Clip(h, zero, six)" + second + back +
           "s = Add(g, d) y = Relu(s)"},
      {"Transpose Conv Concat Relu Conv", "float[N,5,5,4] x, float[4,4,1,1] W",
       first + "h = Concat<axis = 1>(c, c) d = Relu(h)" + second + "y = Identity(f)"},
      {"Transpose Conv Conv", inputs,
       first + "p = Constant<value_ints = [0, 1, 2, 0, 0, 3, 0, 0]>() d = Pad(c, p)" + second +
           "y = Identity(f)"},
      {"Transpose Conv Transpose Add", inputs, first + "y = Add(c, x)"},
      {"Transpose Mul", "float[2,3] x", "t = Transpose<perm = [1, 0]>(x) y = Mul(t, two)"},
      {"Unsqueeze Transpose", "float[2,3,4] x",
       "t = Transpose<perm = [2, 0, 1]>(x) u = Unsqueeze(t, first) y = Transpose<perm = [1, 0, 3, "
       "2]>(u)"},
  });
}

}  // namespace
}  // namespace octet::internal
