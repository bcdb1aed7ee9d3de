// ONNX Runtime's DynamicQuantizeLSTM, against what ONNX Runtime 1.32 gives on one thread. On more,
// it quantizes the state of each thread's share of the batch on its own.
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "engine/session.h"
#include "engine/simplify.h"
#include "tests/support/graphs.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

constexpr char kModel[] = R"(
    <ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
    g (float[2,2,2] x) => (float[%d,2,1] h)
      <%s> {
      y, h = com.microsoft.DynamicQuantizeLSTM<hidden_size = 1, direction = "%s">(
          x, w, r, "", "", "", "", "", w_scale, w_zero, r_scale, r_zero)
    })";

TEST(DynamicQuantizeLstm, RunsInInt8AsOnnxRuntimeDoes) {
  const std::tuple<std::string, std::string, std::vector<float>> cases[] = {
      {"forward",
       R"(uint8[1,2,4] w = {9, 200, 31, 250, 180, 66, 140, 90}, uint8[1,1,4] r = {255, 20, 170, 3},
          float[1] w_scale = {0.01}, uint8[1] w_zero = {120},
          float[1] r_scale = {0.02}, uint8[1] r_zero = {131})",
       {-0.1221212F, 0.1084967F}},
      {"bidirectional",
       R"(int8[2,2,4] w = {9, -60, 31, 50, -18, 62, 14, -40, 33, 5, -47, 21, 60, -8, 12, 55},
          int8[2,1,4] r = {55, 20, -17, 63, -30, 44, 8, -52},
          float[2,4] w_scale = {0.01, 0.02, 0.03, 0.04, 0.05, 0.04, 0.02, 0.03},
          int8[2,4] w_zero = {0, 0, 0, 0, 0, 0, 0, 0},
          float[2] r_scale = {0.02, 0.05}, int8[2] r_zero = {0, 0})",
       {-0.1953671F, 0.0385422F, 0.1222490F, 0.5154676F}},
  };
  const Tensor x = MakeTensor<float>({2, 2, 2}, {0.3F, -0.7F, 4, 0.11F, -0.52F, 0.9F, 0.25F, -2});
  for (const auto& [direction, constants, expected] : cases) {
    const int64_t directions = std::ssize(expected) / 2;
    Graph graph = ParseGraph(absl::StrFormat(kModel, directions, constants, direction));
    Must(Simplify(graph));
    std::vector<StepProfile> steps;
    const auto session = Must(Session::Create(graph, {.threads = 1}));
    const Tensor hidden = Must(session->Run(std::vector{x}, {.profile = &steps}))[0];
    EXPECT_TRUE(AllClose(hidden, MakeTensor({directions, 2, 1}, expected))) << direction;
    EXPECT_THAT(steps, testing::Contains(testing::AllOf(testing::Field(&StepProfile::op, "LSTM"),
                                                        testing::Field(&StepProfile::int8, true))));
  }
}

}  // namespace
}  // namespace octet::internal
