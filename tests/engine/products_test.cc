// Products of two run-time values, against the portable kernels.
#include <random>

#include "absl/strings/str_format.h"
#include "tests/engine/harness.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Products, MatMulTakesAnyExtentsAndStrides) {
  std::mt19937 random(7);
  const auto extent = [&] { return std::vector{1, 1, 5, 16, 33, 100, 130, 270}[random() % 8]; };
  for (int i = 0; i < 40; ++i) {
    const int rows = extent();
    const int depth = extent();
    const int columns = extent();
    const bool turn_a = random() % 2 == 0;
    const bool turn_b = random() % 2 == 0;
    const std::string inputs = absl::StrFormat(
        "float[2,1,%d,%d] p, float[%d,%d,%d] q", turn_a ? depth : rows, turn_a ? rows : depth,
        1 + i % 2, turn_b ? columns : depth, turn_b ? depth : columns);
    const std::string nodes = absl::StrFormat(
        "a = Transpose <perm = [0,1,%s]> (p)  b = Transpose <perm = [0,%s]> (q)  y = MatMul(a, b)",
        turn_a ? "3,2" : "2,3", turn_b ? "2,1" : "1,2");
    const Outcome outcome = RunBothWays(
        MakeGraph(inputs, nodes), {.threads = 3, .isa = i % 4 < 3 ? DetectIsa() : Isa::kBaseline});
    EXPECT_TRUE(AllClose(outcome.actual, outcome.expected, 1e-4)) << inputs << nodes;
    EXPECT_THAT(outcome.profile.back().kernel, HasSubstr(":matmul"));
  }
}

TEST(Products, MatMulReadsReversedAndBroadcastOperands) {
  const Outcome outcome = RunBothWays(MakeGraph("float[9,20] p, float[1,7] q", R"(
      last = Constant <value = int64[2] {-1, -1}> ()  ends = Constant <value = int64[2] {-99, -99}> ()
      axes = Constant <value = int64[2] {0, 1}> ()  shape = Constant <value = int64[2] {20, 7}> ()
      a = Slice(p, last, ends, axes, last)  b = Expand(q, shape)  y = MatMul(a, b))"));
  EXPECT_TRUE(AllClose(outcome.actual, outcome.expected));
}

struct Convolution {
  Shape input;
  int64_t filters, groups, kernel, stride, dilation, pad;
};

// oneDNN has only reference code for most of these.
TEST(Products, NoWeightGradientRunsOnReferenceCode) {
  for (const auto& [input, filters, groups, kernel, stride, dilation, pad] :
       std::vector<Convolution>{{{2, 20, 13, 12}, 100, 1, 3, 1, 2, 2},
                                {{2, 70, 9, 9}, 70, 70, 3, 1, 2, 2},
                                {{3, 3, 32, 32}, 10, 1, 16, 16, 1, 0},
                                {{5, 16, 2, 2}, 16, 1, 3, 1, 1, 1},
                                {{2, 6, 31}, 9, 3, 4, 2, 3, 5},
                                {{1, 3, 6, 5, 7}, 4, 1, 2, 1, 2, 1}}) {
    const size_t rank = input.size() - 2;
    Shape output = {input[0], filters};
    for (size_t axis = 2; axis < input.size(); ++axis)
      output.push_back((input[axis] + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1);
    Graph graph;
    graph.inputs = {{"x", DType::kFloat32, input}, {"dy", DType::kFloat32, output}};
    graph.outputs = {{"dw", DType::kFloat32}};
    const Operator op("ConvWeightGradient", {{"dilations", Shape(rank, dilation)},
                                             {"group", groups},
                                             {"kernel_shape", Shape(rank, kernel)},
                                             {"pads", Shape(2 * rank, pad)},
                                             {"strides", Shape(rank, stride)}});
    graph.nodes.push_back(Node("gradient", op, {"x", "dy"}, {"dw"}));
    const Outcome outcome = RunBothWays(graph);
    EXPECT_TRUE(AllClose(outcome.actual, outcome.expected, 1e-4)) << ToString(input);
    EXPECT_THAT(outcome.profile.back().kernel, Not(HasSubstr("ref")));
    EXPECT_THAT(outcome.profile.back().kernel, Not(HasSubstr("portable:Conv")));
  }
}

}  // namespace
}  // namespace octet::internal
