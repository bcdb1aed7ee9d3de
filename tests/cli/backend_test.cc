#include "graph/base/cpu.h"
#include "tests/cli/cli_test.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(Cli, BackendChoosesTheKernelsAndKeepsTheOutputs) {
  const std::string bench = "bench model.onnx --seconds 0 --profile --backend ";
  EXPECT_THAT(Ok(bench + "onednn").out, HasSubstr("onednn:"));
  if (DetectIsa() != Isa::kBaseline) {
    EXPECT_THAT(Ok(bench + "auto").out, Not(HasSubstr("onednn:")));
  }
  Ok("run model.onnx --data test.npz --samples 4 -o auto.npz");
  Ok("run model.onnx --data test.npz --samples 4 -o onednn.npz --backend onednn");
  EXPECT_TRUE(AllClose(Load("onednn.npz").at("logits"), Load("auto.npz").at("logits"), 1e-4));
}

TEST_F(Cli, EveryCommandThatRunsAModelKnowsTheBackends) {
  for (const char* command : {"run", "eval", "bench", "calibrate", "tune", "train"}) {
    EXPECT_THAT(Ok(absl::StrCat(command, " --help")).out, HasSubstr("--backend auto|onednn"));
  }
  EXPECT_TRUE(Failed(Octet("bench model.onnx --backend cuda"), 2, {"'cuda'", "auto", "onednn"}));
}

}  // namespace
}  // namespace octet::internal
