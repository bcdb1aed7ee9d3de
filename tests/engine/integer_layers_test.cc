// ConvInteger and MatMulInteger on the int8 kernels give the portable kernels' sums.
#include <random>

#include "graph/ir/builder.h"
#include "tests/engine/harness.h"

namespace octet::internal {
namespace {

class IntegerLayers : public testing::Test {
 protected:
  int64_t Draw(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random_);
  }
  Shape DrawList(int64_t count, int64_t low, int64_t high) {
    return ToInts(RandomTensor(random_, {count}, low, high, DType::kInt64));
  }
  DType DrawType() { return Draw(0, 1) == 0 ? DType::kUint8 : DType::kInt8; }
  Tensor Levels(DType dtype, const Shape& shape) {
    const int low = dtype == DType::kInt8 ? -128 : 0;
    return RandomTensor(random_, shape, low, low + 255, dtype);
  }

  // The input's zero point is in turn fed, constant and omitted.
  void ExpectExactAndFast(const Operator& op, const Shape& input, const Shape& weights,
                          int64_t channels, bool fed_weights = false) {
    const DType input_type = DrawType();
    const DType weight_type = DrawType();
    const Tensor operands[] = {
        Levels(input_type, input), Levels(weight_type, weights), Levels(input_type, {}),
        Levels(weight_type, fed_weights || Draw(0, 1) == 0 ? Shape() : Shape{channels})};
    const bool fed[] = {true, fed_weights, ++round_ % 3 == 0, false};
    Graph graph;
    std::vector<std::string> names = {"x", "w", round_ % 3 == 2 ? "" : "x_zero", "w_zero"};
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < names.size(); ++i) {
      if (fed[i]) {
        graph.inputs.push_back({names[i], operands[i].dtype(), operands[i].shape()});
        inputs.push_back(operands[i]);
      } else if (!names[i].empty()) {
        graph.constants[names[i]] = operands[i];
      }
    }
    graph.nodes.emplace_back("layer", op, names, std::vector<std::string>{"y"});
    graph.outputs = {{"y", DType::kInt32}};
    std::vector<StepProfile> profile;
    const Tensor actual =
        Must(Must(Session::Create(graph, {.threads = 2}))->Run(inputs, {.profile = &profile}))[0];
    const Tensor expected =
        Must(Must(Session::Create(graph, {.threads = 1, .reference = true}))->Run(inputs))[0];
    EXPECT_TRUE(AllClose(actual, expected, 0, 0))
        << "round " << round_ << ": " << Describe(operands[0]) << " " << Describe(operands[1]);
    for (const StepProfile& step : profile) EXPECT_NE(step.kernel, "portable:" + op.type);
  }

 private:
  std::mt19937 random_{1};
  int round_ = 0;
};

TEST_F(IntegerLayers, ConvolveExactlyInAnyGeometry) {
  for (int round = 0; round < 150; ++round) {
    const int64_t rank = round % 10 == 0 ? 3 : Draw(1, 2);
    const int64_t groups = Draw(0, 1) == 0 ? 1 : Draw(2, 17);
    const bool depthwise = groups > 3;
    Shape weights = {groups * (depthwise ? 1 : Draw(1, 20)), depthwise ? 1 : Draw(1, 33)};
    Shape input = {Draw(1, 2), groups * weights[1]};
    const bool plain = Draw(0, 2) == 0;  // As Winograd takes it.
    for (int64_t axis = 0; axis < rank; ++axis) {
      weights.push_back(plain ? 3 : Draw(1, 3));
      input.push_back(Draw(5, rank == 3 ? 6 : 14));
    }
    const Operator op("ConvInteger", {{"group", groups},
                                      {"pads", DrawList(2 * rank, 0, 2)},
                                      {"strides", DrawList(rank, 1, plain ? 1 : 3)},
                                      {"dilations", DrawList(rank, 1, plain ? 1 : 2)}});
    ExpectExactAndFast(op, input, weights, weights[0]);
  }
}

TEST_F(IntegerLayers, MultiplyExactlyByConstantAndComputedMatrices) {
  for (int round = 0; round < 60; ++round) {
    const bool fed = round % 2 == 0;
    const int64_t columns = Draw(1, 40);
    Shape input = DrawList(Draw(fed ? 1 : 0, 2), 1, 5);
    input.push_back(Draw(1, 900));
    ExpectExactAndFast("MatMulInteger", input, {input.back(), columns}, columns, fed);
  }
}

}  // namespace
}  // namespace octet::internal
