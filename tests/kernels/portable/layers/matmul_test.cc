#include <algorithm>
#include <random>

#include "kernels/portable/evaluate.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

TEST(MatMul, FloatAgreesWithIntegersAcrossBlocksAndBatches) {
  std::mt19937 random(1);
  const Shape shapes[][2] = {{{200, 9}, {9, 300}}, {{2, 1, 3, 4}, {5, 4, 2}}, {{4}, {3, 4, 2}},
                             {{3, 2, 4}, {4}},     {{2, 0}, {0, 3}},          {{7}, {7}}};
  for (const auto& [left, right] : shapes) {
    const Tensor a = RandomTensor(random, left, -9, 9, DType::kInt32);
    const Tensor b = RandomTensor(random, right, -9, 9, DType::kInt32);
    EXPECT_TRUE(
        AllClose(Must(Apply("MatMul", {Cast(a, DType::kFloat32), Cast(b, DType::kFloat32)})),
                 Cast(Must(Apply("MatMul", {a, b})), DType::kFloat32), 0, 0));
  }
}

TEST(Gemm, TransposesAndScales) {
  const Operator op =
      Operator("Gemm").Set("transA", 1).Set("transB", 1).Set("alpha", 2.0F).Set("beta", 0.5F);
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor a = Cast(MakeTensor<float>({2, 2}, {1, 2, 3, 4}), dtype);
    const Tensor b = Cast(MakeTensor<float>({2, 2}, {5, 6, 7, 8}), dtype);
    EXPECT_TRUE(AllClose(Must(Apply(op, {a, b, Cast(MakeVector<float>({2, 4}), dtype)})),
                         Cast(MakeTensor<float>({2, 2}, {47, 64, 69, 94}), dtype)));
  }
}

TEST(MatMulInteger, IsExactWithZeroPointsPerRowAndColumn) {
  const Tensor a = MakeTensor<uint8_t>({2, 2}, {255, 255, 10, 20});
  const Tensor b = MakeTensor<int8_t>({2, 2}, {127, 1, 127, 2});
  const Tensor y = Must(
      Apply("MatMulInteger", {a, b, MakeVector<uint8_t>({0, 10}), MakeVector<int8_t>({0, -1})}));
  EXPECT_EQ(ToInts(y), (Shape{64770, 1275, 1270, 30}));
}

TEST(DynamicLinear, ARowIgnoresItsNeighborsOnlyPerRow) {
  std::mt19937 random(2);
  const Tensor weights = RandomTensor(random, {16, 5}, -127, 127, DType::kInt8);
  const Tensor scales = RandomTensor(random, {5}, 0.01, 0.02);
  Tensor pair = RandomTensor(random, {2, 16});
  for (float& value : pair.values<float>().last(16)) value *= 100;
  const Tensor row(DType::kFloat32, {1, 16}, pair.data());
  const Tensor alone = Must(Apply("DynamicLinear", {row, weights, scales}));
  for (int per_row : {0, 1}) {
    Tensor both =
        Must(Apply(Operator("DynamicLinear").Set("per_row", per_row), {pair, weights, scales}));
    EXPECT_EQ(Identical(alone, Tensor(DType::kFloat32, {1, 5}, both.data())), per_row == 1);
  }
  Tensor exact = Must(Apply("MatMul", {row, Cast(weights, DType::kFloat32)}));
  for (int i = 0; i < 5; ++i) exact.data<float>()[i] *= scales.data<float>()[i];
  EXPECT_GT(SqnrOf(alone, exact), 35);
}

}  // namespace
}  // namespace octet::internal
