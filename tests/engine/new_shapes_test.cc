// One session, given one new shape after another.
#include <random>

#include "engine/simplify.h"
#include "tests/engine/harness.h"

namespace octet::internal {
namespace {

using Call = std::vector<Shape>;

std::vector<Tensor> RandomInputs(const Call& shapes) {
  std::mt19937 random(5);
  std::vector<Tensor> inputs;
  for (const Shape& shape : shapes) inputs.push_back(RandomTensor(random, shape));
  return inputs;
}

// What an earlier shape left behind must change neither the steps nor a bit of the result.
void ExpectEachAsIfFirst(const Graph& graph, const std::vector<Call>& calls,
                         double tolerance = 1e-4) {
  const auto session = Must(Session::Create(graph, {.threads = 2, .max_cached_plans = 1}));
  const auto reference = Must(Session::Create(graph, {.reference = true}));
  for (const Call& call : calls) {
    SCOPED_TRACE(testing::PrintToString(call));
    const std::vector<Tensor> inputs = RandomInputs(call);
    Outcome used;
    Outcome fresh;
    used.actual = Must(session->Run(inputs, {.profile = &used.profile}))[0];
    fresh.actual = Must(
        Must(Session::Create(graph, {.threads = 2}))->Run(inputs, {.profile = &fresh.profile}))[0];
    EXPECT_EQ(used.Steps(), fresh.Steps());
    EXPECT_TRUE(Identical(used.actual, fresh.actual));
    EXPECT_TRUE(AllClose(used.actual, Must(reference->Run(inputs))[0], tolerance, tolerance));
  }
}

// The first round may pack in several ways, since kernels are chosen by shape.
void ExpectNothingPackedTwice(const Graph& graph, const std::vector<Call>& calls) {
  const auto session = Must(Session::Create(graph, {.max_cached_plans = 1}));
  for (const Call& call : calls) Must(session->Run(RandomInputs(call)));
  const int64_t packed = session->pack_count();
  EXPECT_GT(packed, 0);
  for (const Call& call : calls) Must(session->Run(RandomInputs(call)));
  EXPECT_EQ(session->pack_count(), packed);
  ExpectEachAsIfFirst(graph, calls);
}

TEST(NewShapes, AnAddIsAResidualOnlyWhileItDoesNotBroadcast) {
  ExpectEachAsIfFirst(MakeGraph("float[B,N,8] x, float[C,M,6] z, float[8,6] w",
                                "a = MatMul(x, w)  b = Add(a, z)  y = Relu(b)"),
                      {{{1, 3, 8}, {1, 3, 6}},
                       {{2, 3, 8}, {1, 3, 6}},
                       {{1, 1, 8}, {2, 5, 6}},
                       {{0, 3, 8}, {0, 3, 6}},
                       {{2, 4, 8}, {2, 4, 6}}});
}

TEST(NewShapes, AScaleJoinsItsQuantizerOnlyWhileItDoesNotBroadcast) {
  ExpectEachAsIfFirst(
      MakeGraph("float[N,C] x, float[4] wpositive", "a = Mul(x, wpositive)  y = QDQ(a, 0.01, 128)"),
      {{{3, 4}}, {{3, 1}}, {{5, 4}}}, 0.011);
}

TEST(NewShapes, ResizedLinearLayersAndNormalizationsMatchNewOnes) {
  ExpectEachAsIfFirst(MakeGraph("float[B,N,48] x, float[48] wpositive, int8[48,48] w", R"(
        n = LayerNormalization(x, wpositive)  a = QDQ(n, 0.02, 128)  k = DQ(w, 0.001)
        b = MatMul(a, k)  y = Add(b, n))"),
                      {{{1, 1, 48}}, {{3, 200, 48}}, {{1, 7, 48}}, {{2, 1, 48}}}, 0.002);
}

TEST(NewShapes, AResizedPointwiseLayerFollowsTheStridesOfItsOperands) {
  ExpectEachAsIfFirst(MakeGraph("float[1,8,H,W] x, float[1,C,H,W] z, int8[8,8,1,1] w", R"(
        a = QDQ(x, 0.01, 128)  k = DQ(w, 0.01)  b = Conv(a, k)  c = QDQ(b, 0.02, 128)
        d = QDQ(z, 0.02, 128)  e = Concat <axis = 1> (c, d)  f = QDQ(e, 0.02, 128)
        g = Conv(c, k)  y = Concat <axis = 1> (f, g))"),
                      {{{1, 8, 5, 4}, {1, 3, 5, 4}},
                       {{1, 8, 30, 9}, {1, 3, 30, 9}},
                       {{1, 8, 6, 6}, {1, 12, 6, 6}},
                       {{1, 8, 1, 1}, {1, 3, 1, 1}}},
                      0.021);
}

TEST(NewShapes, WindowsFollowTheExtents) {
  const Graph graph =
      MakeGraph("float[N,4,H,W] x, float[4,4,3,3] w, float[4,1,3,3] w2, float[4,2,3,3] w3", R"(
        a = Conv <auto_pad = "SAME_UPPER", strides = [2,2]> (x, w)
        b = Conv <pads = [1,1,1,1], group = 4> (a, w2)
        y = ConvTranspose <strides = [2,2]> (b, w3))");
  ExpectEachAsIfFirst(graph, {{{0, 4, 3, 3}}, {{1, 4, 8, 8}}, {{2, 4, 7, 10}}, {{1, 4, 1, 1}}});
  ExpectEachAsIfFirst(graph, {{{1, 4, 9, 9}}, {{1, 4, 8, 1}}, {{0, 4, 3, 3}}});
}

TEST(NewShapes, ConstantsThatFollowFromShapesAreNotKept) {
  ExpectEachAsIfFirst(MakeGraph("float[1,4,N] x, float[4,4,1] w, float[4] wbias", R"(
        s = Shape <start = 2> (x)  n = Cast <to = 1> (s)
        bias = Mul(wbias, n)  a = Conv(x, w, bias)
        k = Div(w, n)  b = Conv(a, k)  c = Mul(b, n)  d = Add(c, n)
        q = QuantizeLinear(d, n)  e = DequantizeLinear(q, n)  y = Add(e, c))"),
                      {{{1, 4, 2}}, {{1, 4, 5}}, {{1, 4, 1}}});
}

TEST(NewShapes, WeightsThatAreInputsMayChangeTheirShape) {
  ExpectEachAsIfFirst(
      MakeGraph("float[1,2,6,6] x, float[O,2,K,K] k, float[3,1,1] wshift",
                "a = Conv(x, k)  y = Add(a, wshift)"),
      {{{1, 2, 6, 6}, {3, 2, 1, 1}}, {{1, 2, 6, 6}, {3, 2, 3, 3}}, {{1, 2, 6, 6}, {1, 2, 3, 3}}});
}

TEST(NewShapes, NodesThatDifferOnlyInAnAttributeOrAConstantDoNotShareResults) {
  ExpectEachAsIfFirst(MakeGraph("float[A,B] x", R"(
        s = Shape(x)  i = Constant <value = int64[2] {0, 1}> ()  j = Constant <value = int64[2] {1, 0}> ()
        p = Gather(s, i)  q = Gather(s, j)  a = Reshape(x, p)  b = Reshape(x, q)
        c = Concat <axis = 0> (a, a)  d = Concat <axis = 1> (a, a)
        e = MatMul(c, b)  y = MatMul(e, d))"),
                      {{{2, 3}}, {{4, 4}}, {{1, 5}}});
}

TEST(NewShapes, ABadShapeIsRefusedAfterGoodOnes) {
  const auto session = Must(Session::Create(
      MakeGraph("float[N,K] x, float[8,6] w", "a = Relu(x)  [product] y = MatMul(a, w)")));
  Must(session->Run(RandomInputs({{2, 8}})));
  EXPECT_THAT(session->Run(RandomInputs({{2, 7}})), FailsWith("node 'product' (MatMul)"));
  Must(session->Run(RandomInputs({{3, 8}})));
}

const std::vector<Call> kLengths = {{{16, 64}}, {{1, 64}}, {{7, 64}}, {{200, 64}}};

TEST(NewShapes, PackNothingAgainBehindABlockedDequantizerAndATranspose) {
  ExpectNothingPackedTwice(MakeGraph("float[N,64] x, int8[24,64] w, float[24,2] wpositive", R"(
        s = Div(wpositive, six)  k = DequantizeLinear <axis = 1, block_size = 32> (w, s)
        t = Transpose(k)  y = MatMul(x, t))"),
                           kLengths);
}

TEST(NewShapes, PackNothingAgainInAStageAfterDataDependentShapes) {
  ExpectNothingPackedTwice(MakeGraph("float[N,64] x, int8[24,64] w", R"(
        axes = Constant <value = int64[1] {1}> ()  sums = ReduceSum <keepdims = 0> (x, axes)
        keep = Less(sums, six)  rows = Compress <axis = 0> (x, keep)
        k = DQ(w, 0.01)  t = Transpose(k)  y = MatMul(rows, t))"),
                           kLengths);
}

TEST(NewShapes, PackNothingAgainInALoopWhoseStateGrows) {
  ExpectNothingPackedTwice(MakeGraph("float[N,4] x", R"(
        trips = Constant <value = int64 {3}> ()
        y = Loop(trips, , x) <body = b (int64 i, bool c, float[M,4] s) => (bool c2, float[L,4] t)
            <int8[4,4] q = {1,2,3,4,5,6,7,8,9,8,7,6,5,4,3,2}, float scale = {0.05}> {
          c2 = Identity(c)  k = DequantizeLinear(q, scale)  kt = Transpose(k)
          a = MatMul(s, kt)  t = Concat <axis = 0> (s, a) }>)"),
                           {{{1, 4}}, {{3, 4}}});
}

TEST(NewShapes, ALoopBodyPacksTheWeightsThatItCaptures) {
  Graph graph = MakeGraph("float[N,4] x, int8[4,4] w", R"(
        trips = Constant <value = int64 {3}> ()  k = DQ(w, 0.01)
        y = Loop(trips, , x) <body = b (int64 i, bool c, float[M,4] s) => (bool c2, float[L,4] t) {
          c2 = Identity(c)  a = MatMul(s, k)  t = Concat <axis = 0> (s, a) }>)");
  ASSERT_TRUE(Simplify(graph).ok());
  ExpectNothingPackedTwice(graph, {{{1, 4}}, {{3, 4}}});
}

TEST(NewShapes, PackNothingAgainWhenShapesChooseDifferentKernels) {
  ExpectNothingPackedTwice(MakeGraph("float[1,64,H,W] x, int8[64,64,3,3] w", R"(
        a = QDQ(x, 0.01, 128)  k = DQ(w, 0.01)  y = Conv <pads = [1,1,1,1]> (a, k))"),
                           {{{1, 64, 24, 24}}, {{1, 64, 1, 1}}, {{1, 64, 2, 9}}});
}

}  // namespace
}  // namespace octet::internal
