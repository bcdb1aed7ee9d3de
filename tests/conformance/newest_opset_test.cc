// Operators and defaults that are newer than the installed cases.
#include <string>
#include <vector>

#include "engine/session.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "tests/support/onnx_text.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

// Runs `nodes`, which compute y from x = [1, 2] and n = 2, after a round trip through export.
Tensor RunAtOpset(const std::string& nodes, int opset) {
  const Graph graph = Must(
      ImportModel(OnnxFromText("g (float[2] x, int64 n) => (float[2] y) {" + nodes + "}", opset)));
  const auto session = Must(Session::Create(Must(ImportModel(Must(ExportModel(graph))))));
  const std::vector<Tensor> inputs = {MakeVector<float>({1, 2}), MakeScalar<int64_t>(2)};
  return Must(session->Run(inputs))[0];
}

TEST(NewestOpset, HammingWindowHasTheCoefficientsOfItsOpset) {
  EXPECT_TRUE(AllClose(RunAtOpset("y = HammingWindow(n)", 17), MakeVector<float>({4.0F / 46, 1})));
  EXPECT_TRUE(AllClose(RunAtOpset("y = HammingWindow(n)", 29), MakeVector<float>({0.08F, 1})));
  EXPECT_TRUE(AllClose(RunAtOpset("y = HammingWindow<alpha = 1.0>(n)", 29),
                       MakeVector<float>({0.54F, 1.46F})));
}

TEST(NewestOpset, NewFunctionsFollowTheirDefinitions) {
  const auto expect = [](const std::string& nodes, float first, float second) {
    EXPECT_TRUE(AllClose(RunAtOpset(nodes, 29), MakeVector<float>({first, second}))) << nodes;
  };
  expect("y = Expm1(x)", 1.7182818F, 6.3890561F);
  expect("y = Log1p(x)", 0.6931472F, 1.0986123F);
  expect("y = LogCumSumExp(x)", 1, 2.3132617F);
  expect("y = SwiGLU(x, x)", 0.7310586F, 3.5231883F);
  expect("y = GeGLU(x, x)", 0.8413447F, 3.9089995F);
}

}  // namespace
}  // namespace octet::internal
