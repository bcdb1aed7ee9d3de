#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;

constexpr char kTrain[] = "train model.onnx --data calibration.npz --samples 32 --batch 16 ";

TEST_F(Cli, TrainWritesAModelThatScoresWhatValidationSaid) {
  const Finished trained = Ok(
      absl::StrCat(kTrain,
                   "--epochs 2 --qat lsq --weight-bits 4 --effort fast --sparsity 0.5 --eval-data "
                   "test.npz --eval-samples 100 --metric top1 --report curves.html --json"));
  EXPECT_EQ(trained.Number("/steps"), 4);
  EXPECT_EQ(Ok("eval model.int8.onnx --data test.npz --samples 100 --json")
                .Number("/models/0/metrics/top1"),
            trained.Number("/metrics/qat.top1"));
  EXPECT_GE(Ok("inspect model.int8.onnx --json").Number("/sparsity"), 0.5);
  EXPECT_THAT(Ok("inspect model.int8.onnx --layers").out,
              testing::AllOf(HasSubstr("non-zero"), HasSubstr("total")));
  EXPECT_THAT(Bytes("curves.html"),
              testing::AllOf(HasSubstr("by step"), HasSubstr("top1 by epoch")));
}

TEST_F(Cli, TrainEndsWithErrorSizeAndSpeed) {
  const std::string command =
      absl::StrCat(kTrain, "--epochs 0 --eval-data test.npz --eval-samples 100 ");
  EXPECT_THAT(Ok(command + "--sparsity 0.3 --pattern channels").out,
              testing::AllOf(HasSubstr("of the multiply-adds removed"), HasSubstr("size"),
                             HasSubstr("speed-up"), HasSubstr("SQNR"), HasSubstr("top1")));
  const Finished ruined = Ok(command + "--sparsity 0.95 --prune-method magnitude --json");
  EXPECT_EQ(ruined.Text("/verdict"), "inaccurate");
  EXPECT_THAT(ruined.err, HasSubstr("far from the given one"));
  EXPECT_EQ(ruined.Number("/outputs/0/sqnr_db"),
            Ok("eval model.onnx model.trained.onnx --data test.npz --samples 100 --json")
                .Number("/models/1/outputs/0/sqnr_db"));
}

TEST_F(Cli, TrainResumesToTheSameBytes) {
  const std::string command = absl::StrCat(kTrain, "--schedule constant --lr 0.001 ");
  Ok(command + "--steps 3 -o whole.onnx");
  Ok(command + "--steps 1 --checkpoint state -o part.onnx");
  Ok(command + "--steps 3 --resume state -o resumed.onnx");
  EXPECT_TRUE(Bytes("whole.onnx") == Bytes("resumed.onnx"));
}

TEST_F(Cli, TrainTakesARecipeThatFlagsOverride) {
  folder_.Write("prune.yaml", "pruning: {magnitude: {all: {target_sparsity: 0.3, end_epoch: 1}}}");
  const Finished trained = Ok(absl::StrCat(kTrain, "--recipe prune.yaml --sparsity 0.6 --json"));
  EXPECT_EQ(trained.Number("/steps"), 4);
  EXPECT_NEAR(trained.Number("/sparsity"), 0.6, 1e-3);
}

TEST_F(Cli, TrainRefusesWrongUsageAndStopsWhenItDiverges) {
  const auto train = [this](const char* flags) { return Octet(absl::StrCat(kTrain, flags)); };
  EXPECT_TRUE(Failed(train("--weight-bits 4"), 2, {"--qat"}));
  EXPECT_TRUE(Failed(train("--sparsity 0.5 --pattern 4"), 2, {"pattern"}));
  EXPECT_TRUE(Failed(train("--epochs 0"), 2, {"--sparsity"}));
  EXPECT_TRUE(Failed(train("--sparsity 0.5 --pattern channels --prune-end 2"), 2, {"at once"}));
  EXPECT_TRUE(Failed(train("--sparsity 0.99 --pattern Channels"), 1,
                     {"model.onnx", "at most", "lower --sparsity"}));
  EXPECT_TRUE(Failed(train("--augment flip,spin"), 2, {"'spin'", "crop, flip and colour"}));
  EXPECT_TRUE(Failed(train("--resume test.npz"), 1, {"test.npz", "not a checkpoint"}));
  EXPECT_TRUE(Failed(train("--optimizer sgd --lr 1e30 -o out.onnx"), 1,
                     {"training stopped", "learning rate"}));
  EXPECT_FALSE(Listing().contains("out.onnx"));
}

}  // namespace
}  // namespace octet::internal
