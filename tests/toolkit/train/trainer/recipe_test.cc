// The train and pruning sections of a recipe.
#include "toolkit/recipe/recipe.h"

#include "tests/toolkit/train/trainer/fixture.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Pair;

TrainOptions OptionsOf(const char* yaml) { return Must(ParseRecipe(yaml, "r.yaml")).train; }

TEST(TrainRecipeTest, ReadsTheTrainSection) {
  const TrainOptions options = OptionsOf(R"(
quantization:
  approach: quant_aware_training
  train:
    max_epochs: 9
    optimizer: {SGD: {learning_rate: 0.1, momentum: 0.9, nesterov: True, weight_decay: 1e-4}}
    criterion: {CrossEntropyLoss: {reduction: sum}}
    preset: qnnpack
    start_iter: 5
    disable_observer_begin: 3
    freeze_bn_begin: -1
    dynamic_intervals: [[4, 2], [8, 1]]
    ema:
)");
  EXPECT_EQ(options.epochs, 9);
  EXPECT_EQ(options.optimizer.kind, OptimizerKind::kSgd);
  EXPECT_EQ(options.optimizer.learning_rate, 0.1);
  EXPECT_EQ(options.optimizer.schedule, RateSchedule::kConstant);
  EXPECT_TRUE(options.optimizer.nesterov && options.sum_loss);
  EXPECT_EQ(options.qat.method, QatMethod::kObserver);
  EXPECT_EQ(options.qat.preset, QatPreset::kQnnpack);
  EXPECT_THAT(options.qat.start, FieldsAre(5, 0));
  EXPECT_THAT(options.qat.disable_observers, FieldsAre(-1, 3));
  EXPECT_THAT(options.freeze_batch_norm, FieldsAre(-1, -1));
  EXPECT_THAT(options.validation.dynamic_intervals, ElementsAre(Pair(4, 2), Pair(8, 1)));
  EXPECT_EQ(options.ema_decay, 0.999);
}

TEST(TrainRecipeTest, BothFormsOfPruningGiveTheSameRules) {
  const char* const newer = R"(
pruning:
  approach:
    weight_compression:
      initial_sparsity: 0.1
      target_sparsity: 0.5
      end_epoch: 4
      pruners:
        - !Pruner {names: [a, b], update_frequency: 2, prune_type: basic_magnitude}
        - !Pruner {names: c, start_epoch: 1, target_sparsity: 0.8, pattern: tile_pattern_4x1}
)";
  const char* const older = R"(
pruning:
  end_epoch: 4
  init_sparsity: 0.1
  magnitude:
    target_sparsity: 0.5
    first: {weights: [a, b], frequency: 2}
    second: {weights: c, start_epoch: 1, target_sparsity: 0.8, pattern: 4x1}
)";
  for (const char* yaml : {newer, older}) {
    const TrainOptions options = OptionsOf(yaml);
    EXPECT_THAT(options.pruning,
                ElementsAre(FieldsAre(ElementsAre("a", "b"), 0.1, 0.5, 0, 4, 2, false, false, "1x1",
                                      PruneMethod::kMagnitude),
                            FieldsAre(ElementsAre("c"), 0.1, 0.8, 1, 4, 1, false, false, "4x1",
                                      yaml == older ? PruneMethod::kMagnitude
                                                    : PruneMethod::kCompensated)));
    EXPECT_EQ(options.epochs, 5);
  }
}

TEST(TrainRecipeTest, ChoosesAugmentationAndChannels) {
  EXPECT_FALSE(OptionsOf("train: {epoch: 1}").augmentation);
  EXPECT_THAT(*OptionsOf("train: {augment: [flip, color]}").augmentation,
              FieldsAre(false, true, true));
  EXPECT_THAT(*OptionsOf("train: {augment: none}").augmentation, FieldsAre(false, false, false));
  EXPECT_EQ(OptionsOf("pruning: {target_sparsity: 0.3, pattern: channels}").pruning[0].pattern,
            "channels");
}

TEST(TrainRecipeTest, NamesTheLineOfAMistake) {
  const auto parsed = [](const char* yaml) { return ParseRecipe(yaml, "r.yaml").status(); };
  EXPECT_THAT(parsed("train:\n  epochs: 2"), FailsWith("line 2: unknown key 'epochs'"));
  EXPECT_THAT(parsed("train:\n  optimizer:\n    SGD:\n    Adam:"),
              FailsWith("line 4: optimizer takes one entry"));
  EXPECT_THAT(parsed("pruning:\n  magnitude:\n    a:\n      weight: x"),
              FailsWith("line 4: unknown key 'weight'"));
  EXPECT_THAT(parsed("pruning:\n  magnitude:\n    a:\n      weights: x"),
              FailsWith("line 3: pruning needs a target_sparsity"));
}

TEST_F(TrainerTest, TrainsAsARecipeSays) {
  TrainOptions options = OptionsOf(
      "{train: {qat: lsq, max_iter: 2}, quantization: {op_wise: {fc: {weight: {granularity: "
      "per_tensor, dtype: int8}}}}}");
  Trainer trainer = Must(Trainer::Create(Cnn(), Images(), options));
  Must(trainer.Run());
  EXPECT_EQ(trainer.report().losses.size(), 2);
  EXPECT_EQ(Must(trainer.Weight("fc/weight/scale")).size(), 1);
}

}  // namespace
}  // namespace octet::internal
