#include "absl/strings/str_replace.h"
#include "quant/samples/array.h"
#include "tests/cli/cli_test.h"
#include "tests/support/onnx_text.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(Cli, EvalGivesTheExamplesAccuracy) {
  const Finished eval =
      Ok("eval model.onnx model.onnx --data test.npz --batch 64 --threads 1 --json");
  EXPECT_DOUBLE_EQ(eval.Number("/models/0/metrics/top1"), 0.927);
  EXPECT_EQ(eval.Text("/models/1/path"), "model.onnx");
  EXPECT_EQ(eval.Number("/models/1/metrics/agreement"), 1);
  EXPECT_EQ(eval.Number("/models/1/metrics/sqnr_db"), 999);
}

TEST_F(Cli, RunGivesTheSameOutputsInAnyBatches) {
  Ok("run model.onnx --data test.npz --samples 10 -o whole.npz");
  Ok("run model.onnx --data test.npz --samples 10 --batch 4 -o parts.npy");
  const Tensor whole = Load("whole.npz").at("logits");
  EXPECT_THAT(whole.shape(), ElementsAre(10, 10));
  EXPECT_TRUE(AllClose(Load("parts.npy").at("arr_0"), whole, 1e-4));
}

TEST_F(Cli, RunLeavesOutThePaddingOfAFixedBatch) {
  SaveModel("m.onnx", "g (float[3,3,2] x) => (float[3,3,2] y) { y = Relu(x) }");
  const Tensor expected = Cast(Load("fixtures/float64.npy").at("arr_0"), DType::kFloat32);
  for (const char* name :
       {"float64.npy", "big_endian.npy", "fortran.npy", "compressed.npz", "stored.npz"}) {
    Ok(absl::StrCat("run m.onnx -o y.npz --data fixtures/", name));
    EXPECT_TRUE(AllClose(Load("y.npz").at("y"), expected, 0, 0)) << name;
  }
}

TEST_F(Cli, RunKeepsArraysWholeIfTheFirstAxisIsNoBatch) {
  SaveModel("m.onnx", "g (float[N,1000] x) => (float y) { y = ReduceMax<keepdims=0>(x) }");
  Tensor x(DType::kFloat32, {300, 1000});
  x.data<float>()[5000] = 7;
  Save("x.npz", {{"x", x}});
  Ok("run m.onnx --data x.npz -o y.npz");
  EXPECT_TRUE(AllClose(Load("y.npz").at("y"), MakeScalar(7.0F)));
}

TEST_F(Cli, RunWritesAFolderForAFolderWholeOrNotAtAll) {
  Save("calls/a.npz", {{"image", Images(1)}});
  Save("calls/b.npz", {{"image", Images(3)}});
  Ok("run model.onnx --data calls -o out/");
  EXPECT_THAT(Listing("out"), ElementsAre("a.npz", "b.npz"));
  EXPECT_THAT(Load("out/b.npz").at("logits").shape(), ElementsAre(3, 10));

  folder_.Write("out/a.npz", "older");
  folder_.Write("calls/c.npz", "damaged");
  const std::set<std::string> before = Listing();
  for (const char* out : {"out", "new"}) {
    EXPECT_TRUE(Failed(Octet(absl::StrCat("run model.onnx --data calls -o ", out)), 1, {"c.npz"}));
  }
  EXPECT_EQ(Listing(), before);
  EXPECT_THAT(Listing("out"), ElementsAre("a.npz", "b.npz"));
  EXPECT_EQ(Bytes("out/a.npz"), "older");
}

TEST_F(Cli, RunTakesEveryKindOfImage) {
  SaveModel("m.onnx", "g (uint8[1,H,W,3] x) => (uint8[1,H,W,3] y) { y = Identity(x) }");
  const std::map<std::string, Tensor> decoded = Load("fixtures/decoded.npz");
  folder_.Write(
      "list.csv",
      "\xef\xbb\xbf"
      "path;label\r\nfixtures/images/cmyk.jpg;1\r\nfixtures/images/really_png.JPEG;0\r\n");
  Ok("run m.onnx --data list.csv --preprocess raw -o y.npz");
  EXPECT_EQ(ToInts(Load("y.npz").at("y")),
            ToInts(Must(JoinRows({{decoded.at("cmyk.jpg"), decoded.at("really_png.JPEG")}}))));
  folder_.Write("sizes.txt", "fixtures/images/plain.png\nfixtures/images/turned.png");
  EXPECT_TRUE(Failed(Octet("run m.onnx --data sizes.txt --preprocess raw -o y.npz"), 1,
                     {"cannot form one array"}));
  EXPECT_TRUE(Failed(Octet("run m.onnx --data fixtures/images --preprocess raw -o y.npz"), 1,
                     {"deep.png", "uint16", "takes uint8"}));
  EXPECT_EQ(Ok("run model.onnx --data fixtures/images --preprocess unit -o y.npz --json")
                .Number("/samples"),
            decoded.size());
}

TEST_F(Cli, BenchTimesEachModelAndNamesItsKernels) {
  const Finished bench =
      Ok("bench model.onnx model.onnx --shape image=2x1x28x28 --seconds 0 --profile --json");
  EXPECT_LE(bench.Number("/models/1/min_ms"), bench.Number("/models/1/median_ms"));
  EXPECT_LE(bench.Number("/models/1/median_ms"), bench.Number("/models/1/p99_ms"));
  EXPECT_EQ(bench.Number("/shapes/image/0"), 2);
  EXPECT_THAT(bench.Text("/models/0/profile/0/kernel"), HasSubstr(":"));
  EXPECT_TRUE(
      Failed(Octet("bench model.onnx --shape image=1x3x28x28"), 1, {"[1,3,28,28]", ",1,28,28]"}));
}

TEST_F(Cli, BenchTimesTheShapesOfTheDataIfTheyDiffer) {
  SaveModel("m.onnx", R"(g (int64[B,T] ids) => (int64[B,T] y) <int64[3] table = {4, 5, 6}> {
    y = Gather(table, ids) })");
  Save("calls/a.npz", {{"ids", MakeTensor<int64_t>({1, 2}, {0, 1})}});
  Save("calls/b.npz", {{"ids", MakeTensor<int64_t>({1, 3}, {0, 1, 2})}});
  EXPECT_THAT(Ok("bench m.onnx --data calls --seconds 0").out, HasSubstr("ids [1,?]"));
  Save("calls/c.npz", {{"ids", MakeTensor<int64_t>({1, 1}, {9})}});
  EXPECT_TRUE(Failed(Octet("bench m.onnx --data calls --seconds 0"), 1, {"Gather"}));
  Save("five.npz", {{"image", Images(5)}});
  EXPECT_EQ(
      Ok("bench model.onnx --data five.npz --batch 2 --seconds 0 --json").Number("/shapes/image/0"),
      2);
}

TEST_F(Cli, BenchMakesInputsThatTheModelAccepts) {
  SaveModel("m.onnx",
            R"(g (int64[B,T] ids, int64[B,T] mask) => (int64[B,T] y) <int64[3] table = {4, 5, 6}> {
    rows = Gather(table, ids)  y = Div(rows, mask) })");
  EXPECT_EQ(Ok("bench m.onnx --seconds 0 --shape ids=2x50 --json").Number("/shapes/mask/1"), 50);
}

TEST_F(Cli, InspectCountsOperatorsAndZeros) {
  EXPECT_EQ(Ok("inspect model.onnx --json").Number("/operators/BatchNormalization"), 9);
  SaveModel(
      "m.onnx",
      R"(g (float[N,2] x) => (float[N,2] y) <uint8[2,2] q = {9, 0, 9, 9}, float s = {0.5}, uint8 z = {9}> {
    w = DequantizeLinear(q, s, z)  y = MatMul(x, w) })");
  const Finished inspect = Ok("inspect m.onnx --json");
  EXPECT_EQ(inspect.Number("/sparsity"), 0.75);
  EXPECT_EQ(inspect.Number("/precision/uint8"), 4);
}

TEST_F(Cli, OddBytesInNamesStayText) {
  const std::string model =
      OnnxFromText("g (float[1] oddname) => (float[1] y) { y = Relu(oddname) }");
  folder_.Write("m.onnx", absl::StrReplaceAll(model, {{"oddname", "a\"\\\x1b[0m"}}));
  EXPECT_EQ(Ok("inspect m.onnx --json").Text("/inputs/0/name"), "a\"\\\x1b[0m");
  EXPECT_THAT(Ok("inspect m.onnx").out, Not(HasSubstr("\x1b")));
  folder_.Write("m\xff.onnx", model);
  EXPECT_EQ(Ok("inspect m\xff.onnx --json").Text("/path"), "m\uFFFD.onnx");
}

TEST_F(Cli, ConvertsToBFloat16AndBack) {
  EXPECT_LT(Ok("convert model.onnx --precision bf16 -o half.onnx --json").Number("/bytes"),
            0.6 * Bytes("model.onnx").size());
  Ok("convert half.onnx --precision fp32 -o full.onnx");
  EXPECT_THAT(Ok("inspect full.onnx").out, HasSubstr("float32: 100.0%"));
  const Finished eval =
      Ok("eval model.onnx half.onnx full.onnx --data test.npz --samples 8 --json");
  EXPECT_GT(eval.Number("/models/1/metrics/sqnr_db"), 30);
  EXPECT_GT(eval.Number("/models/2/metrics/sqnr_db"), 30);
}

TEST_F(Cli, CalibrateWritesAnAccurateStandardModel) {
  const Finished calibrate =
      Ok("calibrate model.onnx --data calibration.npz --samples 64 --eval-data test.npz --threads "
         "1 --json");
  EXPECT_EQ(calibrate.Text("/outputs/0/name"), "logits");
  EXPECT_GT(calibrate.Number("/outputs/0/sqnr_db"), 25);
  EXPECT_GT(calibrate.Number("/outputs/0/cosine"), 0.99);
  EXPECT_GT(calibrate.Number("/int8_mac_share"), 0.9);
  EXPECT_NEAR(calibrate.Number("/models/1/metrics/top1"), 0.927, 0.01);
  EXPECT_THAT(calibrate.err, AllOf(Not(HasSubstr("inaccurate")), Not(HasSubstr("clipping"))));
  Must(CheckWithOnnx(Bytes("model.int8.onnx")));
}

TEST_F(Cli, CalibrateGivesTheSameBytesAndSaysWhatStayedFloat) {
  const std::string command =
      "calibrate model.onnx --data calibration.npz --samples 16 --keep-float '/block2/first.*' -o ";
  EXPECT_THAT(Ok(command + "a.onnx").out, AllOf(HasSubstr("speed-up"), HasSubstr("Stayed float"),
                                                HasSubstr("/block2/first/first.0/Conv")));
  Ok(command + "b.onnx");
  EXPECT_TRUE(Bytes("a.onnx") == Bytes("b.onnx"));
}

TEST_F(Cli, CalibrateWarnsOfAnInaccurateResult) {
  Save("dim.npz", {{"image", Images(8, 0.05)}});
  Save("bright.npz", {{"image", Images(8)}});
  EXPECT_THAT(Ok("calibrate model.onnx --data dim.npz --eval-data bright.npz --effort fast").err,
              HasSubstr("inaccurate"));
}

TEST_F(Cli, CalibrateReusesStatisticsWithoutData) {
  Ok("calibrate model.onnx --data calibration.npz --samples 32 --effort fast --save-stats s.stats");
  EXPECT_THAT(Ok("calibrate model.onnx --stats s.stats -o again.onnx").err, HasSubstr("unchecked"));
  EXPECT_GT(Ok("eval model.onnx again.onnx --data test.npz --samples 32 --json")
                .Number("/models/1/metrics/sqnr_db"),
            20);
}

TEST_F(Cli, LaterCommandsUseTheRecordedPreprocessing) {
  EXPECT_TRUE(Failed(Octet("calibrate model.onnx --data fixtures/images"), 1, {"--preprocess"}));
  Ok("calibrate model.onnx --data fixtures/images --preprocess signed --effort fast");
  Ok("run model.int8.onnx --data fixtures/images -o recorded.npz");
  Ok("run model.int8.onnx --data fixtures/images --preprocess signed -o given.npz");
  EXPECT_EQ(Bytes("recorded.npz"), Bytes("given.npz"));
  EXPECT_GT(Ok("eval model.onnx model.int8.onnx --data fixtures/images --json")
                .Number("/models/1/metrics/cosine"),
            0.99);
}

TEST_F(Cli, EvalReportsDataOfAnotherScale) {
  Ok("calibrate model.onnx --data calibration.npz --samples 16 --effort fast");
  const auto warnings_for = [&](float factor) {
    Save("d.npz", {{"image", Images(8, factor)}});
    return Ok("eval model.onnx model.int8.onnx --data d.npz").err;
  };
  EXPECT_THAT(warnings_for(1), Not(HasSubstr("warning")));
  EXPECT_THAT(warnings_for(255), HasSubstr("heavy clipping"));
}

TEST_F(Cli, RelativePathsStartWhereBazelRunWasCalled) {
  EXPECT_THAT(Ok("inspect model.onnx", "export BUILD_WORKING_DIRECTORY=\"$PWD\"; cd /;").out,
              HasSubstr("logits"));
}

TEST_F(Cli, HelpAndVersionGoToStandardOutput) {
  EXPECT_THAT(Ok("--help").out, HasSubstr("calibrate"));
  EXPECT_THAT(Ok("calibrate --help").out, HasSubstr("--keep-float"));
  EXPECT_THAT(Ok("--version").out, testing::StartsWith("octet "));
}

}  // namespace
}  // namespace octet::internal
