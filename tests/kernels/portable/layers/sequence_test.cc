// Properties of the recurrent layers, Einsum and the Fourier transforms.
#include <cmath>
#include <numbers>
#include <random>
#include <string>

#include "kernels/portable/evaluate.h"
#include "kernels/portable/layer_support.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

TEST(Recurrent, ASequenceLengthEqualsAShorterInput) {
  std::mt19937 random(1);
  for (const auto& [type, gates] : {std::pair{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}) {
    const Operator op = Operator(type).Set("direction", std::string("bidirectional"));
    Tensor x = RandomTensor(random, {5, 1, 3});
    const Tensor w = RandomTensor(random, {2, gates * 4, 3});
    const Tensor r = RandomTensor(random, {2, gates * 4, 4});
    const Tensor bias = RandomTensor(random, {2, gates * 8});
    const auto cut = Must(Evaluate(op, std::vector{x, w, r, bias, MakeVector<int32_t>({3})}, 2));
    const auto whole = Must(
        Evaluate(op, std::vector{Tensor(DType::kFloat32, {3, 1, 3}, x.data()), w, r, bias}, 2));
    std::vector<float> padded = ToFloats(whole[0]);
    padded.resize(cut[0].size());
    EXPECT_TRUE(AllClose(cut[0], MakeTensor(cut[0].shape(), padded))) << type;
    EXPECT_TRUE(AllClose(cut[1], whole[1])) << type;
  }
}

Tensor Einsum(const std::string& equation, const std::vector<Tensor>& inputs) {
  return Must(Apply(Operator("Einsum").Set("equation", equation), inputs));
}

TEST(Einsum, ContractsBroadcastsAndTakesDiagonals) {
  std::mt19937 random(2);
  const Tensor a = RandomTensor(random, {2, 1, 3, 4});
  const Tensor b = RandomTensor(random, {5, 4, 2});
  const Tensor c = RandomTensor(random, {2, 6});
  const Tensor product = Must(Apply("MatMul", {Must(Apply("MatMul", {a, b})), c}));
  EXPECT_TRUE(AllClose(Einsum("...ij, ...jk, kl", {a, b, c}), product));
  EXPECT_TRUE(
      AllClose(Einsum("...ij,...jk,kl->l...i", {a, b, c}), TransposedCopy(product, {3, 0, 1, 2})));
  const Tensor square = MakeTensor<int32_t>({2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(ToInts(Einsum("ii", {square})), Shape{5});
  EXPECT_EQ(ToInts(Einsum("ij,kl->j", {square, square})), (Shape{40, 60}));
}

TEST(Dft, MatchesTheDefinitionAndInvertsAtEveryLength) {
  std::mt19937 random(3);
  for (int64_t length = 1; length <= 36; ++length) {
    const Tensor x = RandomTensor(random, {1, length, 1});
    const Tensor half = Must(Apply(Operator("DFT").Set("onesided", 1), {x}));
    for (int64_t bin = 0; bin <= length / 2; ++bin) {
      double imaginary = 0;
      for (int64_t i = 0; i < length; ++i)
        imaginary -= x.data<float>()[i] * std::sin(2 * std::numbers::pi * i * bin / length);
      EXPECT_NEAR(half.data<float>()[2 * bin + 1], imaginary, 1e-5);
    }
    const Operator inverse = Operator("DFT").Set("onesided", 1).Set("inverse", 1);
    EXPECT_TRUE(AllClose(Must(Apply(inverse, {half, MakeScalar(length)})), x));
  }
}

}  // namespace
}  // namespace octet::internal
