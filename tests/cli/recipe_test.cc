#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;

constexpr char kRecipe[] = R"(
model: {name: fashion, framework: onnxrt_qdq}
quantization:
  effort: fast
  calibration:
    sampling_size: 10, 20
    dataloader: {batch_size: 4, dataset: {path: calibration.npz}}
  model_wise: {activation: {algorithm: minmax}}
  op_wise: {/head/head.2/Gemm_MatMul: {activation: {dtype: [fp32]}, weight: {dtype: [fp32]}}}
evaluation:
  accuracy: {metric: {topk: 5}, iteration: 5, dataloader: {batch_size: 8, dataset: {path: test.npz}}}
  performance: {warmup: 0, iteration: 7, dataloader: {dataset: {dummy: {shape: [2, 1, 28, 28]}}}}
tuning: {accuracy_criterion: {relative: 5%}, tensorboard: true, workspace: {path: work/space}}
)";

TEST_F(Cli, RecipeDrivesEachCommand) {
  folder_.Write("r.yaml", kRecipe);
  const Finished calibrate = Ok("calibrate model.onnx --recipe r.yaml --json");
  EXPECT_EQ(calibrate.Number("/samples"), 10);
  EXPECT_EQ(calibrate.Text("/layers/9/reason"), "as requested");
  EXPECT_THAT(calibrate.err, HasSubstr("tensorboard has no effect"));
  const Finished eval = Ok("eval model.int8.onnx --recipe r.yaml --json");
  EXPECT_EQ(eval.Number("/samples"), 40);
  EXPECT_GT(eval.Number("/models/0/metrics/top5"), 0.95);
  EXPECT_EQ(Ok("bench model.onnx --recipe r.yaml --json").Number("/models/0/calls"), 7);
  EXPECT_EQ(Ok("tune model.onnx --recipe r.yaml -o tuned.onnx --json").Text("/metric"), "top5");
  EXPECT_EQ(Ok("inspect r.yaml --json").Number("/recipe/tuning/accuracy_criterion/relative"), 0.05);
  EXPECT_EQ(Bytes("r.yaml"), kRecipe);
}

TEST_F(Cli, FlagsOverrideTheRecipe) {
  folder_.Write("r.yaml", kRecipe);
  Ok("calibrate model.onnx --method mse --samples 6 --data test.npz --recipe r.yaml -o a.onnx");
  Ok("calibrate model.onnx --method mse --samples 6 --data test.npz --effort fast --keep-float "
     "Gemm -o b.onnx");
  EXPECT_EQ(
      Ok("eval a.onnx b.onnx --recipe r.yaml --metric mse --json").Number("/models/1/metrics/mse"),
      0);
}

TEST_F(Cli, TheFloatModelLabelsARecipesData) {
  Save("bare.npz", {{"image", Images(4)}});
  folder_.Write("top.yaml", "evaluation: {accuracy: {metric: {topk: 1}}}");
  EXPECT_EQ(Ok("eval model.onnx model.onnx --recipe top.yaml --data bare.npz --json")
                .Number("/models/1/metrics/top1"),
            1);
  Save("zeros.npz",
       {{"image", Images(1)}, {"labels", MakeTensor({1, 10}, std::vector<float>(10))}});
  folder_.Write("mse.yaml", "evaluation: {accuracy: {metric: {MSE: {compare_label: false}}}}");
  EXPECT_EQ(Ok("eval model.onnx model.onnx --recipe mse.yaml --data zeros.npz --json")
                .Number("/models/1/metrics/mse"),
            0);
}

TEST_F(Cli, TheRecordedRecipeMakesTheSameBytes) {
  folder_.Write("r.yaml", kRecipe);
  Ok("calibrate model.onnx --recipe r.yaml --keep-float '.*stem.*' --weight-bits 6 -o a.onnx");
  Ok("calibrate model.onnx --recipe a.onnx -o b.onnx");
  EXPECT_TRUE(Bytes("a.onnx") == Bytes("b.onnx"));

  const std::string images = " --data fixtures/images/plain.png";
  Ok("calibrate model.onnx --preprocess unit --types s8s8 -o c.onnx" + images);
  folder_.Write("c.yaml", Ok("inspect c.onnx --show-recipe").out);
  Ok("calibrate model.onnx --recipe c.yaml -o d.onnx" + images);
  EXPECT_TRUE(Bytes("c.onnx") == Bytes("d.onnx"));
}

TEST_F(Cli, ATunedModelIsMadeAgainWithoutTuning) {
  Save("few.npz", {{"image", Images(10)}});
  Ok("tune model.onnx --data few.npz --weight-bits 3 --effort fast --metric cosine --max-drop 0.5% "
     "-o a.onnx");
  EXPECT_THAT(Ok("inspect a.onnx --show-recipe").out, HasSubstr("the accuracy goal needs it"));
  Ok("calibrate model.onnx --recipe a.onnx --data few.npz -o b.onnx");
  EXPECT_TRUE(Bytes("a.onnx") == Bytes("b.onnx"));
}

TEST_F(Cli, ABadRecipeIsBadInput) {
  folder_.Write("typo.yaml", "tuning:\n  objectve: accuracy");
  EXPECT_TRUE(Failed(Octet("calibrate model.onnx --recipe typo.yaml"), 1,
                     {"typo.yaml: line 2", "'objective'"}));
  EXPECT_TRUE(Failed(Octet("calibrate model.onnx --recipe model.onnx"), 1, {"records no recipe"}));
  folder_.Write("lacking.yaml", "evaluation: {accuracy: {metric: {mAP: {iou_thrs: 0.3}}}}");
  EXPECT_TRUE(
      Failed(Octet("eval model.onnx --recipe lacking.yaml --data test.npz"), 1, {"iou_thrs"}));
  EXPECT_TRUE(
      Failed(Octet("calibrate model.onnx --recipe lacking.yaml --data test.npz -o lacking.yaml"), 1,
             {"never overwritten"}));
  folder_.Write("qat.yaml", "quantization: {approach: quant_aware_training}");
  EXPECT_TRUE(
      Failed(Octet("calibrate model.onnx --recipe qat.yaml --data test.npz"), 1, {"octet train"}));
}

}  // namespace
}  // namespace octet::internal
