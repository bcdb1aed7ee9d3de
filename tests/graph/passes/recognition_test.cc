#include "tests/graph/passes/forms.h"

namespace octet::internal {
namespace {

constexpr char kX[] = "float[N,4,6] x";

std::string Scalar(const std::string& name, const std::string& value) {
  return " " + name + " = Constant<value_float = " + value + ">() ";
}

TEST(Activations, SwishAndTheHardOnes) {
  const std::string relu6 = "a = Add(x, three) c = Clip(a, zero, six) ";
  ExpectForms({
      {"Swish", kX, "s = Sigmoid(x) y = Mul(s, x)"},
      {"Swish", kX, "a = Mul(two, x) s = Sigmoid(a) y = Mul(x, s)"},
      {"Swish Mul", "float[3] x, float[3] u", "s = Sigmoid(x) g = Mul(x, s) y = Mul(g, u)"},
      {"Sigmoid Mul", "float[3] x, float[3] u", "s = Sigmoid(x) y = Mul(s, u)"},
      {"HardSwish", kX, relu6 + "m = Mul(x, c) y = Div(m, six)"},
      {"HardSwish", kX, relu6 + "d = Div(c, six) y = Mul(x, d)"},
      {"HardSwish", kX, "h = HardSigmoid<alpha = 0.16666667>(x) y = Mul(x, h)"},
      {"HardSigmoid Mul", kX, "h = HardSigmoid(x) y = Mul(x, h)"},
      {"HardSigmoid", kX, relu6 + "y = Div(c, six)"},
      {"HardSigmoid", kX, "m = Div(x, three) a = Add(m, half) l = Max(a, zero) y = Min(l, one)"},
      {"Add Clip Mul Div", kX, relu6 + "m = Mul(x, c) y = Div(m, three)"},
  });
}

TEST(Activations, Clamps) {
  ExpectForms({
      {"Clip", kX, "l = Max(zero, x) y = Min(l, three)"},
      {"Clip", kX, "h = Min(x, three) y = Relu(h)"},
      {"Clip", kX, "h = Min(x, one) y = Max(h, two)"},
      {"Relu", kX, "y = Max(x, zero)"},
      {"Clip", kX, "y = Clip<min = 0.0, max = 3.0>(x)", 9},
      {"Max", "float[3] x, float[1,1] B", "y = Max(x, B)"},
  });
}

TEST(Activations, Gelu) {
  const std::string erf = "d = Div(x, root) e = Erf(d) a = Add(e, one) ";
  const std::string root = Scalar("root", "1.4142135");
  const std::string gains = Scalar("k", "0.044715") + Scalar("g", "0.7978846");
  const std::string rest = "t = Tanh(u) a = Add(one, t) h = Mul(x, half) y = Mul(h, a)";
  ExpectForms({
      {"Gelu", kX, root + erf + "m = Mul(x, a) y = Mul(m, half)"},
      {"Gelu", kX, root + erf + "h = Mul(half, a) y = Mul(x, h)"},
      {"Gelu", kX, root + erf + "h = Mul(x, half) y = Mul(h, a)"},
      {"Div Erf Add Mul Mul", kX, Scalar("root", "1.41") + erf + "m = Mul(x, a) y = Mul(m, half)"},
      {"Gelu", kX, gains + "p = Pow(x, three) q = Mul(p, k) s = Add(x, q) u = Mul(s, g)" + rest},
      {"Gelu", kX,
       gains + "p = Mul(k, x) q = Mul(p, x) s = Add(q, one) v = Mul(x, g) u = Mul(v, s)" + rest},
  });
}

TEST(Normalizations, LayerNorm) {
  const std::string inputs = "float[N,S,6] x, float[6] G, float[6] B";
  const std::string variance =
      "m = ReduceMean(x, last) c = Sub(x, m) p = Pow(c, two) v = ReduceMean(p, last) e = Add(v, "
      "eps) s = Sqrt(e) ";
  ExpectForms({
      {"LayerNormalization", inputs, variance + "n = Div(c, s) g = Mul(n, G) y = Add(g, B)"},
      {"LayerNormalization", inputs, variance + "d = Sub(x, m) n = Div(d, s) y = Mul(G, n)"},
      {"LayerNormalization", inputs, variance + "y = Div(c, s)"},
      {"LayerNormalization", inputs,
       variance + "r = Reciprocal(s) g = Mul(r, G) a = Mul(x, g) b = Mul(m, g) d = Sub(B, b) y = "
                  "Add(a, d)"},
      {"LayerNormalization Mul", "float[N,4,6] x, float[4,1] G",
       variance + "n = Div(c, s) y = Mul(n, G)"},
      {"ReduceMean Sub Pow ReduceMean Add Sqrt Div", inputs, variance + "y = Div(x, s)"},
  });
}

TEST(Normalizations, LayerNormFromMomentsAlongAnInnerAxis) {
  const auto form = [](const std::string& length) {
    return "n0 = Shape<end = 1>(x) n1 = Constant<value_ints = [1, 4]>() shape = Concat<axis = "
           "0>(n0, n1)"
           " a = ReduceSum<keepdims = 0>(x, first) m = "
           "Div(a, " +
           length + R"()
        q = Mul(x, x) b = ReduceSum<keepdims = 0>(q, first) ms = Div(b, six) mm = Mul(m, m)
        v = Sub(ms, mm) f = Max(zero, v) fr = Reshape(f, shape) fe = Expand(fr, shape)
        e = Add(fe, eps) s = Sqrt(e) r = Reciprocal(s) g = Mul(r, G)
        mr = Reshape(m, shape) c = Sub(x, mr) n = Mul(c, g) y = Add(n, B))";
  };
  const std::string inputs = "float[N,6,4] x, float[1,6,1] G, float[1,6,1] B";
  ExpectForms({{"Transpose LayerNormalization Transpose", inputs, form("six")}});
  const Graph other = SimplifyAndCompare(ParseForm({"", inputs, form("three")}));
  EXPECT_EQ(OperatorTypes(other).find("Normalization"), std::string::npos);
}

TEST(Normalizations, RmsNorm) {
  const std::string inputs = "float[N,S,6] x, float[6] G";
  const std::string root = "v = ReduceMean(p, last) e = Add(v, eps) s = Sqrt(e) ";
  ExpectForms({
      {"RMSNormalization", inputs,
       "p = Pow(x, two)" + root + "r = Div(one, s) n = Mul(x, r) y = Mul(G, n)"},
      {"RMSNormalization", inputs, "p = Mul(x, x)" + root + "n = Div(x, s) y = Mul(n, G)"},
      {"RMSNormalization Add", inputs,
       "p = Mul(x, x)" + root + "r = Reciprocal(s) n = Mul(x, r) y = Add(n, G)"},
  });
}

TEST(Softmax, OldAndWrittenOutForms) {
  ExpectForms({
      {"Softmax", "float[N,S,6] x", "y = Softmax<axis = 2>(x)", 11},
      {"Softmax", "float[N,S] x", "y = Softmax(x)", 11},
      {"LogSoftmax", "float[2,5,1,1] x", "y = LogSoftmax(x)", 11},
      {"Flatten Softmax Reshape", "float[2,3,2,2] x", "y = Softmax(x)", 11},
      {"Softmax", kX,
       "m = ReduceMax(x, first) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, first) y = Div(e, s)"},
      {"ReduceMax Sub Exp ReduceSum Div", kX,
       "m = ReduceMax(x, last) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, first) y = Div(e, s)"},
  });
}

}  // namespace
}  // namespace octet::internal
