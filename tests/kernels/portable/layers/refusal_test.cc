// Operands that do not suit an operator give errors, never crashes.
#include <random>
#include <string>
#include <vector>

#include "kernels/portable/evaluate.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

Tensor Floats(const Shape& shape) { return {DType::kFloat32, shape}; }
Tensor Ints(const Shape& values) { return MakeVector(values); }

struct Refusal {
  Operator op;
  std::vector<Tensor> inputs;
  std::string message;
};

TEST(Layers, RefuseOperandsThatDoNotFit) {
  const Tensor image = Floats({1, 4, 5, 5});
  const Refusal refusals[] = {
      {"Conv", {image, Floats({2, 3, 1, 1})}, "channels"},
      {"Conv", {image, Floats({2, 4, 1, 1}), Floats({3})}, "bias"},
      {"Conv", {image, Floats({2, 4, 7, 7})}, "larger than the padded input"},
      {Operator("ConvTranspose").Set("group", 0), {image, Floats({4, 1, 1, 1})}, "group 0"},
      {"ConvInteger", {image, Floats({2, 4, 1, 1})}, "int8 or uint8"},
      {"GlobalMaxPool", {Floats({2, 3})}, "no spatial axis"},
      {"MatMul", {Floats({2, 3}), Floats({2, 3})}, "cannot be multiplied"},
      {"Gemm", {Floats({2, 3}), Floats({3, 4}), Floats({3})}, "does not broadcast"},
      {"LayerNormalization", {image, Floats({4})}, "does not broadcast"},
      {Operator("Softmax").Set("axis", 4), {image}, "out of range"},
      {"Resize", {image, {}, Floats({4})}, "scale 0"},
      {Operator("Resize").Set("mode", std::string("area")), {image}, "unknown mode 'area'"},
      {"LSTM", {Floats({2, 1, 3}), Floats({1, 8, 4}), Floats({1, 8, 2})}, "[1,8,3] is needed"},
      {"RNN",
       {Floats({2, 1, 3}), Floats({1, 2, 3}), Floats({1, 2, 2}), {}, MakeVector<int32_t>({3})},
       "holds 3"},
      {Operator("Einsum").Set("equation", std::string("ab->c")), {Floats({2, 2})}, "in no input"},
      {"RoiAlign", {image, Floats({1, 4}), Ints({1})}, "batch index 1"},
      {"NegativeLogLikelihoodLoss", {Floats({1, 3}), Ints({3})}, "label 3"},
      {"STFT", {Floats({1, 8, 1}), Ints({0})}, "frame_step"},
      {"Attention", {image, Floats({1, 3, 5, 5}), Floats({1, 3, 5, 5})}, "do not match"},
      {Operator("MaxUnpool").Set("kernel_shape", Shape{2}),
       {Floats({1, 1, 1}), MakeTensor<int64_t>({1, 1, 1}, {2})},
       "index 2"},
  };
  for (const auto& [op, inputs, message] : refusals)
    EXPECT_THAT(Apply(op, inputs), FailsWith(message)) << op.type;
}

// Mostly of the rank and type that the operator's first input has, so that many calls get through.
Tensor ArbitraryOperand(std::mt19937& random, int usual_rank) {
  Shape shape(random() % 2 == 0 ? usual_rank : random() % 5);
  for (int64_t& extent : shape) extent = Shape{0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 4}[random() % 11];
  const DType rare[] = {DType::kInt64, DType::kUint8, DType::kFloat64, DType::kBool};
  return RandomTensor(random, shape, 0, 1,
                      random() % 6 == 0 ? rare[random() % 4] : DType::kFloat32);
}

TEST(Layers, ComputeOrExplainForArbitraryOperands) {
  std::mt19937 random(1);
  const std::pair<Operator, int> operators[] = {
      {"Conv", 3},
      {"ConvTranspose", 3},
      {"GlobalAveragePool", 3},
      {"MatMul", 2},
      {"Gemm", 2},
      {"Det", 2},
      {"InstanceNormalization", 1},
      {"LayerNormalization", 1},
      {"Softmax", 2},
      {"RNN", 3},
      {"Attention", 4},
      {"GridSample", 3},
      {"DFT", 3},
      {Operator("Einsum").Set("equation", std::string("...ii,ij")), 2},
  };
  for (const auto& [op, rank] : operators) {
    const OpDefinition& definition = *FindDefinition(op.type);
    for (int trial = 0; trial < 500; ++trial) {
      std::vector<Tensor> inputs(
          std::min<int>(definition.min_inputs + random() % 2, definition.max_inputs));
      for (Tensor& input : inputs) input = ArbitraryOperand(random, rank);
      const absl::StatusOr<Tensor> result = Apply(op, inputs);
      if (result.ok()) {
        EXPECT_EQ(result->dtype(), inputs[0].dtype()) << op.type;
      } else {
        EXPECT_TRUE(absl::IsInvalidArgument(result.status())) << result.status();
      }
    }
  }
}

}  // namespace
}  // namespace octet::internal
