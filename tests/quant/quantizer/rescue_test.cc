// Models that int8 would ruin.
#include <cmath>

#include "tests/quant/quantizer/subject.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;

// Most of its work is a front end that ignores a loud signal, and takes the logarithm of a quiet
// one.
TEST(Rescue, GivesUpTheFloorForAFrontEndThatInt8Ruins) {
  Tensor blind = Gaussian(7, {64, 1, 64}, {0.1F}, 0);  // To what comes in equal pairs.
  for (int64_t row = 0; row < 64; ++row) {
    const std::span<float> taps = blind.values<float>().subspan(row * 64, 64);
    for (size_t i = 0; i < taps.size(); i += 2) taps[i + 1] = -taps[i];
  }
  const Graph model = ModelFromText(
      R"(g (float[N,1,1024] x, float[64,1,64] c, float[64,1,64] s, float[32,64,1] w)
          => (float[N,32,31] y) <float tiny = {0.000001}, float shift = {9}> {
    [real] a = Conv<strides = [32]>(x, c)  [imaginary] b = Conv<strides = [32]>(x, s)
    aa = Mul(a, a)  bb = Mul(b, b)  p = Add(aa, bb)  q = Add(p, tiny)  l = Log(q)
    m = Add(l, shift)  [head] y = Conv(m, w) })",
      {{"c", blind}, {"s", blind}});
  const auto waves = [](int seed, int64_t count) {
    Tensor samples = Gaussian(seed, {count, 1, 1024}, {0.01F});
    for (int64_t i = 0; i < samples.size(); ++i)
      samples.data<float>()[i] += 5 * std::sin(static_cast<float>(i - i % 2));
    return samples;
  };
  EXPECT_LT(SqnrOn(Must(QuantizeWith(model, waves(1, 20), {.effort = Effort::kFast})).graph, model,
                   waves(2, 4)),
            10);
  for (const int64_t samples : {3, 20}) {
    const QuantizedModel result = Must(QuantizeWith(model, waves(1, samples)));
    EXPECT_GT(SqnrOn(result.graph, model, waves(2, 4)), 20) << samples;
    EXPECT_THAT(result.report.layers[0].reason, HasSubstr("ruins"));
    EXPECT_EQ(result.report.layers[2].precision, Precision::kInt8Static);
  }
  EXPECT_EQ(Must(QuantizeWith(model, waves(1, 20), {.weight_bits = 4})).report.int8_mac_share, 1);
}

TEST(Rescue, KeepsFloatWhatDecidesALength) {
  const Graph model = ModelFromText(
      R"(g (float[1,64,64] x, float[64,64] u, float[64,256] v) => (float[1,T,256] y)
          <int64[1] zero = {0}, int64[1] one = {1}, float nine = {9}, int64[1] many = {61}> {
    [duration] d = MatMul(x, u)  e = Mul(d, nine)  f = Ceil(e)  a = Abs(f)
    sum = ReduceSum<keepdims = 0>(a)  n = Cast<to = 7>(sum)  m = Mod(n, many)  end = Add(m, one)
    [decoder] all = MatMul(x, v)  y = Slice(all, zero, end, one) })");
  const QuantizedModel result = Must(QuantizeWith(model, Gaussian(1, {20, 64, 64})));
  EXPECT_THAT(result.report.layers[0].reason, HasSubstr("decides the length"));
  EXPECT_EQ(result.report.layers[1].precision, Precision::kInt8Static);
  EXPECT_GT(SqnrOn(result.graph, model, Gaussian(2, {1, 64, 64})), 30);
}

TEST(Rescue, IsNotMisledByRandomDraws) {
  const Graph model = ModelFromText(
      R"(g (float[N,8,64] x, float[64,64] u, float[64,64] v) => (float[N,8,64] y) {
    a = MatMul(x, u)  noise = RandomNormalLike(a)  b = Add(a, noise)  y = MatMul(b, v) })");
  const Tensor samples = Gaussian(1, {20, 8, 64});
  const QuantizedModel first = Must(QuantizeWith(model, samples));
  EXPECT_EQ(first.report.int8_mac_share, 1);
  EXPECT_EQ(ScalesOf(first.graph), ScalesOf(Must(QuantizeWith(model, samples)).graph));
}

}  // namespace
}  // namespace octet::internal
