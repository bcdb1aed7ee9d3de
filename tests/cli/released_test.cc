// The files in released/v1 were written by commit 09b42fc; its README gives the commands.
#include "absl/strings/str_split.h"
#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;
using testing::Not;

class Released : public Cli {
 protected:
  Released() {
    for (const auto& file : std::filesystem::directory_iterator("tests/cli/released/v1"))
      folder_.Write(file.path().filename().string(), Must(ReadFile(file.path())));
  }
};

TEST_F(Released, AModelRunsWithItsRecordOfPreprocessing) {
  Ok("run colours.int8.onnx --data green.png -o scores.npz");
  const std::vector<float> expected = ToFloats(Load("green_scores.npz")["scores"]);
  EXPECT_THAT(ToFloats(Load("scores.npz")["scores"]),
              testing::Pointwise(testing::FloatNear(1e-3), expected));
}

TEST_F(Released, AModelGivesItsRecipe) {
  Ok("calibrate colours.onnx --recipe colours.int8.onnx --data green.png -o again.onnx");
  const std::string recipe = Ok("inspect again.onnx --show-recipe").out;
  EXPECT_THAT(recipe, AllOf(HasSubstr("method: minmax"), HasSubstr("subtract 0.5")));
  EXPECT_EQ(recipe, Ok("inspect colours.int8.onnx --show-recipe").out);
}

TEST_F(Released, StatisticsGiveAnAccurateModel) {
  const Finished made = Ok(
      "calibrate colours.onnx --stats colours.stats --eval-data colours.npz -o again.onnx --json");
  EXPECT_EQ(made.Number("/samples"), 24);
  EXPECT_GT(made.Number("/int8_mac_share"), 0.9);
  EXPECT_GT(made.Number("/outputs/0/sqnr_db"), 30);
}

TEST_F(Released, ATuningStateIsResumed) {
  const std::vector<std::string> measured = absl::StrSplit(Bytes("colours.tuning"), '\n');
  const Finished tuned = Octet(
      "tune colours.onnx --data colours.npz --max-drop -50% --max-trials 1 --strategy basic "
      "--threads 1 --state colours.tuning -o again.onnx");
  EXPECT_EQ(tuned.exit_code, 3);
  EXPECT_THAT(tuned.err, Not(HasSubstr("started anew")));
  for (const std::string& line : measured) EXPECT_THAT(Bytes("colours.tuning"), HasSubstr(line));
}

TEST_F(Released, ACheckpointIsResumed) {
  const std::string train =
      "train colours.onnx --data colours.npz --batch 8 --lr 0.01 --schedule constant --steps 4 "
      "--threads 1 -o again.onnx --json";
  const Finished resumed = Ok(train + " --resume colours.checkpoint");
  const Finished whole = Ok(train);
  for (const char* loss : {"/losses/0", "/losses/3"})
    EXPECT_NEAR(resumed.Number(loss), whole.Number(loss), 1e-4);
}

TEST_F(Released, ACheckpointKeepsTheDefaultsOfItsRelease) {
  const std::string train =
      "train colours.onnx --data colours.npz --batch 8 --lr 0.01 --schedule constant --loss "
      "distill --sparsity 0.5 --prune-in-steps "
      "--prune-end 1 --threads 1 -o again.onnx --json --steps ";
  Ok(train + "3 --resume pruned.checkpoint --checkpoint later.checkpoint");
  constexpr double kLossInThatRelease = 0.00583716;
  EXPECT_NEAR(Ok(train + "4 --resume later.checkpoint").Number("/losses/3"), kLossInThatRelease,
              1e-6);
  Ok(train + "4 --qat lsq --effort fast --resume qat.checkpoint");
}

}  // namespace
}  // namespace octet::internal
