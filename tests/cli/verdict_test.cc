// What calibrate, tune and eval say of a model's accuracy.
#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Cli, OnlyUnseenSamplesMakeAModelAccurate) {
  Save("few.npz", {{"image", Images(8)}});
  const std::string command =
      "calibrate model.onnx --effort fast --report r.html --threads 1 --json --data ";
  for (const char* data : {"few.npz", "few.npz --eval-data ./few.npz"}) {
    EXPECT_EQ(Ok(command + data).Text("/verdict"), "close_on_calibration_samples");
    EXPECT_THAT(Bytes("r.html"), Not(HasSubstr("Accurate")));
  }
  EXPECT_EQ(Ok(command + "calibration.npz --samples 16 --eval-data few.npz").Text("/verdict"),
            "accurate");
  EXPECT_THAT(Bytes("r.html"), HasSubstr("Accurate"));
  EXPECT_THAT(Ok("tune model.onnx --data few.npz --effort fast --max-drop 50% --threads 1").err,
              HasSubstr("on the calibration samples alone"));
}

TEST_F(Cli, AWarningNamesTheLayerAtFaultAndNotTheData) {
  folder_.Write("r.yaml",
                "quantization: {effort: fast, rules: [{match: '.*stem.*', weight: {bits: 2}, "
                "activation: {bits: 2}}]}");
  const Finished calibrate =
      Ok("calibrate model.onnx --recipe r.yaml --data calibration.npz --samples 8 --threads 1");
  EXPECT_THAT(calibrate.err, AllOf(HasSubstr("inaccurate"), HasSubstr("comes from '/stem/"),
                                   Not(HasSubstr("preprocessing")), Not(HasSubstr("scaled"))));
}

// The report goes to a pipe that is read only once the summary is there.
TEST_F(Cli, TheSummaryComesBeforeTheReport) {
  for (const std::string command : {"calibrate", "tune --max-drop 50%"}) {
    Ok(command +
           " model.onnx --data test.npz --samples 4 --effort fast --threads 1 --report pipe >said; "
           "wait",
       "rm -f pipe said page; mkfifo pipe; (for i in $(seq 3000); do grep -qs Wrote said && break; "
       "sleep 0.01; done; cp said first; cat pipe >page) &");
    EXPECT_THAT(Bytes("first"), HasSubstr("Wrote"));
    EXPECT_THAT(Bytes("page"), HasSubstr("Against fp32"));
  }
}

TEST_F(Cli, ModelsGetTheSameDrawsAndAreToldOfOtherLengths) {
  SaveModel("noisy.onnx",
            "g (float[N,9] x) => (float[N,9] y) { n = RandomNormalLike(x)  y = Add(x, n) }");
  SaveModel("long.onnx", "g (float[N,9] x) => (float[N,18] y) { y = Concat<axis = 1>(x, x) }");
  Save("x.npz", {{"x", Tensor(DType::kFloat32, {3, 9})}});
  EXPECT_EQ(
      Ok("eval noisy.onnx noisy.onnx --data x.npz --json").Number("/models/1/metrics/sqnr_db"),
      999);
  EXPECT_THAT(Ok("eval noisy.onnx long.onnx --data x.npz --metric sqnr").err,
              HasSubstr("the length of output 'y' differs in 100% of the calls"));
}

}  // namespace
}  // namespace octet::internal
