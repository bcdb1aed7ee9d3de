// The fast paths of the portable kernels against plain definitions, at sizes that reach them.
#include <complex>
#include <numbers>
#include <random>

#include "graph/base/rounding.h"
#include "kernels/portable/evaluate.h"
#include "kernels/portable/gemm.h"
#include "kernels/portable/strided.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

int64_t Draw(std::mt19937& random, int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(random);
}

// Few distinct values, so that there are ties, and now and then NaN or an infinity.
Tensor AwkwardFloats(std::mt19937& random, const Shape& shape) {
  Tensor x = Cast(RandomTensor(random, shape, -40, 40, DType::kInt32), DType::kFloat32);
  for (float special : {kNaN, kNaN, kInfinity, -kInfinity}) {
    if (Draw(random, 0, 2) == 0) x.data<float>()[Draw(random, 0, x.size() - 1)] = special;
  }
  return x;
}

// Calls `check` with the number of each line along axis 1, and its values.
template <typename Check>
void ForEachLine(const Tensor& x, const Check& check) {
  const AxisSplit split(x.shape(), 1);
  const std::vector<float> values = ToFloats(x);
  for (int64_t line = 0; line < split.lines(); ++line) {
    std::vector<float> row(split.extent);
    for (int64_t i = 0; i < split.extent; ++i)
      row[i] = values[split.LineStart(line) + i * split.inner];
    check(line, row);
  }
}

Shape LineShape(std::mt19937& random) {
  return {2, Draw(random, 1, 150), Draw(random, 0, 1) * 10 + 1};
}

TEST(TopK, IsAStableSortWithNaNAboveAll) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const Tensor x = AwkwardFloats(random, LineShape(random));
    const int64_t k = Draw(random, 1, x.shape()[1]);
    const int64_t largest = round % 2;
    const auto y = Must(Evaluate({"TopK", {{"axis", 1}, {"largest", largest}}},
                                 std::vector{x, MakeVector<int64_t>({k})}, 2));
    const AxisSplit to(y[0].shape(), 1);
    ForEachLine(x, [&](int64_t line, const std::vector<float>& row) {
      Shape order(row.size());
      std::iota(order.begin(), order.end(), 0);
      const auto below = [&](int64_t a, int64_t b) {
        return row[a] < row[b] || (std::isnan(row[b]) && !std::isnan(row[a]));
      };
      std::ranges::stable_sort(
          order, [&](int64_t a, int64_t b) { return largest != 0 ? below(b, a) : below(a, b); });
      for (int64_t i = 0; i < k; ++i) {
        const int64_t at = to.LineStart(line) + i * to.inner;
        ASSERT_EQ(y[1].data<int64_t>()[at], order[i]) << Describe(x) << ", k " << k;
        ASSERT_THAT(y[0].data<float>()[at], testing::NanSensitiveFloatEq(row[order[i]]));
      }
    });
  }
}

TEST(Extremes, AreFoundFirstOrLastAndNaNWins) {
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    const Tensor x = AwkwardFloats(random, LineShape(random));
    const bool largest = round % 2 == 0;
    const int64_t last = round / 2 % 2;
    const Tensor places = Must(
        Apply({largest ? "ArgMax" : "ArgMin", {{"axis", 1}, {"select_last_index", last}}}, {x}));
    const Tensor values =
        Must(Apply(largest ? "ReduceMax" : "ReduceMin", {x, MakeVector<int64_t>({1})}));
    ForEachLine(x, [&](int64_t line, std::vector<float> row) {
      if (last != 0) std::ranges::reverse(row);
      auto best = std::ranges::find_if(row, [](float value) { return std::isnan(value); });
      if (best == row.end())
        best = largest ? std::ranges::max_element(row) : std::ranges::min_element(row);
      ASSERT_EQ(places.data<int64_t>()[line],
                last != 0 ? row.end() - 1 - best : best - row.begin());
      ASSERT_THAT(values.data<float>()[line], testing::NanSensitiveFloatEq(*best));
    });
  }
}

TEST(CumSum, RunsEitherWayWithOrWithoutEachElement) {
  std::mt19937 random(3);
  for (int64_t round = 0; round < 24; ++round) {
    const Tensor x = RandomTensor(random, LineShape(random), -9, 9, DType::kInt32);
    const int64_t exclusive = round % 2;
    const int64_t reverse = round / 2 % 2;
    const Tensor y = Must(
        Apply({"CumSum", {{"exclusive", exclusive}, {"reverse", reverse}}}, {x, MakeScalar(1)}));
    const AxisSplit split(x.shape(), 1);
    ForEachLine(x, [&](int64_t line, const std::vector<float>& row) {
      for (int64_t i = 0; i < split.extent; ++i) {
        const float sum = reverse != 0
                              ? std::accumulate(row.begin() + i + exclusive, row.end(), 0.0F)
                              : std::accumulate(row.begin(), row.begin() + i + 1 - exclusive, 0.0F);
        ASSERT_EQ(y.data<int32_t>()[split.LineStart(line) + i * split.inner], sum);
      }
    });
  }
}

TEST(Dft, FollowsItsDefinitionAtEveryKindOfLength) {
  std::mt19937 random(4);
  for (int64_t length : {1, 2, 3, 12, 20, 31, 37, 64, 74, 105, 127}) {
    for (int64_t inverse : {0, 1}) {
      const Tensor x = RandomTensor(random, {3, length, 3, 2}, -1, 1, DType::kFloat64);
      Tensor expected(DType::kFloat64, x.shape());
      for (int64_t i = 0; i < x.size() / 2; ++i) {
        const int64_t bin = i / 3 % length;
        for (int64_t t = 0; t < length; ++t) {
          const double turns = static_cast<double>(bin * t % length) / static_cast<double>(length);
          expected.data<std::complex<double>>()[i] +=
              x.data<std::complex<double>>()[i + (t - bin) * 3] *
              std::polar(inverse != 0 ? 1.0 / length : 1.0,
                         (inverse != 0 ? 2 : -2) * std::numbers::pi * turns);
        }
      }
      EXPECT_TRUE(
          AllClose(Must(Apply({"DFT", {{"inverse", inverse}}}, {x, {}, MakeScalar<int64_t>(1)})),
                   expected, 1e-12, 0))
          << length;
    }
  }
}

TEST(Stft, GivesNegativeRealBinsThePhaseOfPlusPi) {
  const Tensor x = MakeTensor<float>({1, 6}, {-3, 1, -3, 1, -3, 1});
  const std::vector<float> y = ToFloats(Must(Apply("STFT", {x, MakeScalar<int64_t>(1)})));
  for (int bin : {0, 3}) {
    EXPECT_FLOAT_EQ(y[2 * bin], bin == 0 ? -6 : -12);
    EXPECT_THAT(y[2 * bin + 1], testing::AllOf(testing::Gt(0), testing::Lt(1e-15)));
  }
}

TEST(AddProduct, FollowsItsDefinitionInEveryLayout) {
  std::mt19937 random(5);
  for (int round = 0; round < 24; ++round) {
    const GemmSize size{round % 3 == 0 ? 1 : Draw(random, 1, 13), Draw(random, 1, 40),
                        Draw(random, 0, 300)};
    const auto whole = [&](int64_t count) {
      return ToFloats(RandomTensor(random, {count}, -9, 9, DType::kInt32));
    };
    const std::vector<float> a = whole(size.rows * size.depth);
    const std::vector<float> b = whole(size.depth * size.columns);
    std::vector<float> sums = whole(size.rows * size.columns);
    std::vector<float> expected = sums;
    const bool flip_a = round % 2 == 1;
    const bool flip_b = round / 2 % 2 == 1;
    for (int64_t i = 0; i < size.rows; ++i) {
      for (int64_t j = 0; j < size.columns; ++j) {
        for (int64_t k = 0; k < size.depth; ++k)
          expected[i * size.columns + j] += a[flip_a ? k * size.rows + i : i * size.depth + k] *
                                            b[flip_b ? j * size.depth + k : k * size.columns + j];
      }
    }
    AddProduct(size, {a.data(), flip_a ? size.rows : size.depth, flip_a},
               {b.data(), flip_b ? size.depth : size.columns, flip_b}, sums.data(), size.columns);
    ASSERT_EQ(sums, expected) << round;
  }
}

TEST(Float32Functions, AgreeWithFloat64OverTheWholeRange) {
  std::vector<float> values = {0, kNaN, kInfinity, 0.5, 1.5, 2.5, 88.7F, 88.8F, 103, 1e30F};
  for (int step = 0; step < 3000; ++step) values.push_back(1e-10F * std::pow(1.015F, step));
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  const Tensor x = MakeVector(values);
  for (const char* type :
       {"Acos", "Asin", "Atan", "Ceil", "Celu", "Elu", "Exp", "Floor", "Log", "Mish", "Round",
        "Selu", "Sign", "Softplus", "Softsign", "Tan", "ThresholdedRelu"}) {
    const Tensor exact = Must(Apply(type, {Cast(x, DType::kFloat64)}));
    EXPECT_TRUE(AllClose(Must(Apply(type, {x})), Cast(exact, DType::kFloat32), 1e-37, 1e-6))
        << type;
  }
}

TEST(Exponentials, AgreeWithFloat64InRowsOfAnyLength) {
  std::mt19937 random(8);
  for (int64_t length : {1, 31, 32, 100, 129, 2500}) {
    for (double limit : {1.0, 80.0, 1e4}) {
      const Tensor x = RandomTensor(random, {3, length}, -limit, limit);
      for (const auto& [type, absolute] :
           {std::pair{"Exp", 1e-37}, {"Softmax", 1e-7}, {"LogSoftmax", 5e-7}}) {
        const Tensor exact = Must(Apply(type, {Cast(x, DType::kFloat64)}));
        EXPECT_TRUE(AllClose(Must(Apply(type, {x})), Cast(exact, DType::kFloat32), absolute, 1e-6))
            << type << " " << length << " " << limit;
      }
    }
  }
  const Tensor masked = MakeVector<float>({0, -kInfinity});
  EXPECT_TRUE(Identical(Must(Apply("LogSoftmax", {masked})), masked));
}

TEST(Cast, GivesTheSameInVectorsAsOneByOne) {
  std::mt19937 random(6);
  for (double limit : {1e-4, 300.0, 1e5, 1e12}) {
    const Tensor x = RandomTensor(random, {67}, -limit, limit);
    for (DType dtype :
         {DType::kFloat16, DType::kUint8, DType::kInt32, DType::kUint32, DType::kInt64}) {
      const Tensor wide = Cast(x, DType::kFloat64);
      ASSERT_TRUE(Identical(Cast(x, dtype), Cast(wide, dtype))) << Name(dtype) << " " << limit;
    }
    const Tensor halves = Cast(x, DType::kFloat16);
    ASSERT_TRUE(AllClose(Cast(Cast(halves, DType::kFloat32), DType::kFloat64),
                         Cast(halves, DType::kFloat64), 0, 0));
  }
}

TEST(QuantizeLinear, RoundsAsTheOneDefinitionDoes) {
  std::vector<float> values = {kNaN, kInfinity, -kInfinity, 1e20F, -1e20F};
  for (int quarter = -1100; quarter < 1100; ++quarter) values.push_back(0.25F * quarter);
  const Tensor y =
      Must(Apply("QuantizeLinear", {MakeVector(values), MakeScalar(1.0F), MakeScalar<int8_t>(-7)}));
  for (size_t i = 0; i < values.size(); ++i)
    ASSERT_EQ(y.data<int8_t>()[i], RoundAndSaturate(values[i], -7, -128, 127)) << values[i];
}

TEST(Integers, WrapInTheirOwnWidth) {
  const Tensor a = MakeVector<int32_t>({INT32_MIN, INT32_MAX, -7});
  const Tensor b = MakeVector<int32_t>({-1, 2, 2});
  EXPECT_EQ(ToInts(Must(Apply("Div", {a, b}))), Shape({INT32_MIN, INT32_MAX / 2, -3}));
  EXPECT_EQ(ToInts(Must(Apply("Mod", {a, b}))), Shape({0, 1, 1}));
  EXPECT_EQ(ToInts(Must(Apply("Mul", {a, b}))), Shape({INT32_MIN, -2, -14}));
  EXPECT_EQ(ToInts(Must(Apply("Abs", {a}))), Shape({INT32_MIN, INT32_MAX, 7}));
  const Tensor large = MakeVector<uint16_t>({65535});
  EXPECT_EQ(ToInts(Must(Apply("Mul", {large, large}))), Shape{1});
  EXPECT_THAT(Apply("Div", {a, MakeVector<int32_t>({1, 256, 0})}), FailsWith("division by zero"));
  EXPECT_THAT(Apply("GatherElements", {a, MakeVector<int64_t>({0, -4})}), FailsWith("index -4"));
}

TEST(MaxPool, IsTheSameAxisByAxisAsWindowByWindow) {
  std::mt19937 random(7);
  for (int round = 0; round < 60; ++round) {
    const int64_t rank = Draw(random, 1, 3);
    const auto list = [&](int64_t count, int64_t low, int64_t high) {
      return ToInts(RandomTensor(random, {count}, low, high, DType::kInt64));
    };
    const Operator op("MaxPool", {{"kernel_shape", list(rank, 2, 3)},
                                  {"strides", list(rank, 1, 3)},
                                  {"dilations", list(rank, 1, 2)},
                                  {"pads", list(2 * rank, 0, 1)},
                                  {"ceil_mode", round % 2}});
    const std::vector<Tensor> x = {RandomTensor(random, list(rank + 2, 5, 7))};
    ASSERT_TRUE(Identical(Must(Apply(op, x)), Must(Evaluate(op, x, 2))[0])) << round;
  }
}

TEST(RandomNormal, HasTheMomentsOfANormalDistribution) {
  const Tensor x = Must(Apply({"RandomNormal", {{"shape", Shape{100000}}, {"seed", 1.0F}}}, {}));
  const double expected[] = {0, 1, 0, 3};
  for (int order = 1; order <= 4; ++order) {
    double sum = 0;
    for (float value : x.values<float>()) sum += std::pow(value, order);
    EXPECT_NEAR(sum / x.size(), expected[order - 1], 0.008 * order * order);
  }
}

}  // namespace
}  // namespace octet::internal
