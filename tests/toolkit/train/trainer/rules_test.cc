// Schedules, optimizers, observers and masks, each on its own.
#include <cmath>

#include "tests/support/scratch_folder.h"
#include "tests/support/tensors.h"
#include "toolkit/data/numpy/writer.h"
#include "toolkit/train/augmenter.h"
#include "toolkit/train/checkpoint.h"
#include "toolkit/train/observers.h"
#include "toolkit/train/optimizer.h"
#include "toolkit/train/pruning/compensated.h"
#include "toolkit/train/pruning/pruner.h"

namespace octet::internal {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

TEST(ScheduleTest, SwitchesStayThrownFromTheirStepOrEpoch) {
  const auto first_step = [](const TrainPoint& point) {
    for (Clock clock{0, 10, 100}; !clock.done(); ++clock.step) {
      if (clock.HasReached(point)) return (Clock{99, 10, 100}.HasReached(point)) ? clock.step : -2;
    }
    return int64_t{-1};
  };
  EXPECT_EQ(first_step({.step = 0}), 0);
  EXPECT_EQ(first_step({.step = 17}), 17);
  EXPECT_EQ(first_step({.epoch = 1}), 0);
  EXPECT_EQ(first_step({.epoch = 3}), 20);
  EXPECT_EQ(first_step({.step = 25, .epoch = 3}), 20);
  EXPECT_EQ(first_step({.epoch = 0}), -1);
  EXPECT_EQ(first_step({.epoch = -1}), -1);
}

TEST(ScheduleTest, RatesWarmUpAndDecay) {
  const auto factors = [](const OptimizerOptions& options) {
    std::vector<double> all;
    for (Clock clock{0, 2, 6}; !clock.done(); ++clock.step)
      all.push_back(RateFactor(options, clock));
    return all;
  };
  EXPECT_THAT(factors({.schedule = RateSchedule::kConstant, .warmup_steps = 4}),
              ElementsAre(0.25, 0.5, 0.75, 1, 1, 1));
  EXPECT_THAT(factors({.schedule = RateSchedule::kStep, .decay_factor = 0.5}),
              ElementsAre(1, 1, 0.5, 0.5, 0.25, 0.25));
  EXPECT_THAT(factors({.warmup_steps = 2}),
              Pointwise(DoubleNear(1e-4), std::vector{0.5, 1.0, 1.0, 0.8536, 0.5, 0.1464}));
}

TEST(ScheduleTest, ValidationFollowsItsIntervals) {
  const ValidationOptions options{.begin = 3, .interval = 2, .dynamic_intervals = {{7, 1}, {9, 5}}};
  std::vector<int> due;
  for (int finished = 1; finished <= 15; ++finished) {
    if (IsValidationDue(options, finished)) due.push_back(finished);
  }
  EXPECT_THAT(due, ElementsAre(4, 6, 7, 8, 10, 15));
}

// The weight 1 after the gradients 0.5, -2 and 1.
float AfterThreeSteps(OptimizerOptions options) {
  options.learning_rate = 0.1;
  options.weight_decay = 0.2;
  options.schedule = RateSchedule::kConstant;
  Variables variables;
  Variable& weight = variables.Add({.name = "w", .value = MakeVector<float>({1}), .learned = true});
  const Optimizer optimizer(options, 0, variables);
  Clock clock{0, 3, 3};
  for (float gradient : {0.5F, -2.0F, 1.0F}) {
    weight.gradient = MakeVector<float>({gradient});
    optimizer.Step(clock, variables);
    ++clock.step;
  }
  return ToFloats(weight.value)[0];
}

TEST(OptimizerTest, GivesWhatPyTorchGives) {
  EXPECT_NEAR(AfterThreeSteps({.kind = OptimizerKind::kSgd}), 0.9891720, 1e-6);
  EXPECT_NEAR(AfterThreeSteps({.kind = OptimizerKind::kSgd, .momentum = 0.9}), 1.0339920, 1e-6);
  EXPECT_NEAR(AfterThreeSteps({.kind = OptimizerKind::kSgd, .momentum = 0.9, .nesterov = true}),
              1.0202991, 1e-6);
  EXPECT_NEAR(AfterThreeSteps({.kind = OptimizerKind::kAdam}), 0.9421108, 1e-6);
  EXPECT_NEAR(AfterThreeSteps({.kind = OptimizerKind::kAdamW}), 0.9110007, 1e-6);
}

std::vector<Summary> Seen(const std::vector<float>& values) {
  return Must(Summarize(MakeVector(values), -1, true));
}

TEST(ObserverTest, TheMovingAverageFollowsEachChannel) {
  Observer observer(ObserverKind::kMovingAverage, 2);
  EXPECT_FALSE(observer.has_range());
  observer.Observe(Must(Summarize(MakeTensor<float>({2, 2}, {-1, 0, 3, 2}), 1, false)));
  observer.Observe(Must(Summarize(MakeTensor<float>({2, 2}, {-101, 0, 3, 202}), 1, false)));
  EXPECT_THAT((std::vector{observer.low(0), observer.high(0), observer.low(1), observer.high(1)}),
              Pointwise(testing::FloatEq(), std::vector<float>{-2, 3, 0, 4}));
}

TEST(ObserverTest, TheUpdateableRangeChangesOnlyAtAnUpdate) {
  Observer observer(ObserverKind::kUpdateable, 1);
  observer.Update();
  EXPECT_FALSE(observer.has_range());
  observer.Observe(Seen({-5, 1, 4}));
  EXPECT_FLOAT_EQ(observer.average(0), 5);
  std::vector<float> outlier(100);
  outlier[0] = 1000;  // The mean is 10 and the deviation 100.
  observer.Observe(Seen(outlier));
  EXPECT_FLOAT_EQ(observer.average(0), 5 + 0.001 * (410 - 5));
  EXPECT_FALSE(observer.has_range());
  observer.Update();
  EXPECT_EQ(observer.high(0), observer.average(0));
}

std::vector<double> Sparsities(const PruneRule& rule) {
  std::vector<double> all;
  all.reserve(8);
  for (int epoch = 0; epoch < 8; ++epoch) all.push_back(SparsityAt(rule, epoch));
  return all;
}

TEST(PruningTest, SparsityReachesItsTargetAtTheEnd) {
  PruneRule rule{
      .initial_sparsity = 0.2, .target_sparsity = 0.8, .start = 1, .end = 6, .frequency = 2};
  EXPECT_THAT(Sparsities(rule),
              Pointwise(DoubleNear(1e-9), std::vector{0.0, 0.2, 0.2, 0.4, 0.4, 0.6, 0.8, 0.8}));
  rule.end = 5;
  rule.cubic = true;
  EXPECT_THAT(Sparsities(rule),
              Pointwise(DoubleNear(1e-9), std::vector{0.0, 0.2, 0.2, 0.725, 0.725, 0.8, 0.8, 0.8}));
  rule.end = 1;
  EXPECT_EQ(SparsityAt(rule, 1), 0.8);
}

TEST(PruningTest, PatternsDropTheSmallestWeightsOrBlocks) {
  const Tensor weight = MakeTensor<float>({2, 4}, {1, -2, 3, 4, 9, 5, -6, 7});
  const auto kept = [&](int axis, const char* pattern, double sparsity) {
    return ToInts(MagnitudeMask(weight, axis, Must(ParsePrunePattern(pattern)), sparsity));
  };
  EXPECT_THAT(kept(0, "1x1", 0.5), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_THAT(kept(0, "1x1", 0), testing::Each(1));
  EXPECT_THAT(kept(0, "2x1", 0.5), ElementsAre(1, 0, 0, 1, 1, 0, 0, 1));
  EXPECT_THAT(kept(1, "2x1", 0.25), ElementsAre(0, 0, 1, 1, 1, 1, 1, 1));
  EXPECT_THAT(kept(0, "2:4", 0.5), ElementsAre(0, 0, 1, 1, 1, 0, 0, 1));
  EXPECT_THAT(kept(0, "2:4", 0.25), ElementsAre(0, 0, 1, 1, 1, 1, 1, 1));
  for (const char* pattern : {"", "4", "0x1", "4:2", "4x", "axb", "99999x1"})
    EXPECT_THAT(ParsePrunePattern(pattern), FailsWith("unknown pruning pattern"));
}

TEST(PruningTest, LayersShareSparsityByTheirMerits) {
  const auto rising = [](float step) {
    std::vector<float> merits(100);
    for (int i = 0; i < 100; ++i) merits[i] = step * static_cast<float>(i + 1);
    return merits;
  };
  const auto shares = [&](float step, double sparsity) {
    return ShareSparsity(std::vector{rising(1), rising(step)}, sparsity);
  };
  EXPECT_THAT(shares(2, 0.45), ElementsAre(0.6, 0.3));
  // A layer keeps some of its weights, and has no zeros or enough for calibration to keep them.
  EXPECT_THAT(shares(1000, 0.6), ElementsAre(0.9, 0.3));
  EXPECT_THAT(shares(4, 0.4), ElementsAre(0.55, 0.25));
  EXPECT_THAT(shares(20, 0.3), ElementsAre(0.6, 0));
}

TEST(AugmenterTest, ChangesImagesByItsSeedAndWithinTheirRange) {
  std::mt19937 random(1);
  for (const Shape& shape : {Shape{2, 3, 9, 14}, {1, 11, 8, 3}, {3, 1, 8, 13}}) {
    const Batch call{{RandomTensor(random, shape, 10, 20)}};
    const std::vector<Port> inputs = {{"x", DType::kFloat32, shape}};
    const auto changed = [&](Augmentation changes, uint64_t seed, int64_t epoch) {
      return Must(Augmenter::Create(changes, inputs, call, Loss::kDistill, false, seed))
          .Apply(call, epoch, 0)
          .inputs[0];
    };
    const Tensor first = changed({true, true, true}, 1, 0);
    EXPECT_TRUE(Identical(first, changed({true, true, true}, 1, 0)));
    EXPECT_FALSE(Identical(first, changed({true, true, true}, 2, 0)));
    EXPECT_FALSE(Identical(first, changed({true, true, true}, 1, 1)));
    EXPECT_THAT(ToFloats(first), testing::Each(testing::AllOf(testing::Ge(10), testing::Le(20))));

    // A flip leaves the first pixel, or puts the last one of its row there.
    const int64_t row_end = shape[3] == 3 ? (shape[2] - 1) * 3 : shape[3] - 1;
    std::set<float> corners;
    for (int epoch = 0; epoch < 16; ++epoch)
      corners.insert(*changed({.flip = true}, 1, epoch).data<float>());
    EXPECT_EQ(corners,
              (std::set{call.inputs[0].data<float>()[0], call.inputs[0].data<float>()[row_end]}));
  }
}

TEST(AugmenterTest, IsOnByDefaultOnlyWhereTheTargetsFollowTheImages) {
  const auto create = [](const Shape& shape, Loss loss, bool from_files,
                         std::optional<Augmentation> asked = {}) {
    const std::vector<Port> inputs = {{"x", DType::kFloat32, shape}};
    return Augmenter::Create(asked, inputs,
                             {{Tensor(DType::kFloat32, shape)}, Tensor(DType::kFloat32, shape)},
                             loss, from_files, 0);
  };
  EXPECT_TRUE(Must(create({1, 3, 16, 16}, Loss::kDistill, false)).is_on());
  EXPECT_TRUE(Must(create({1, 1, 16, 16}, Loss::kDistill, true)).is_on());
  EXPECT_FALSE(Must(create({1, 1, 16, 16}, Loss::kDistill, false)).is_on());
  EXPECT_FALSE(Must(create({1, 3, 16, 16}, Loss::kCrossEntropy, true)).is_on());
  EXPECT_THAT(create({1, 3, 16, 16}, Loss::kMse, true, {{.flip = true}}),
              FailsWith("would not follow"));
  EXPECT_THAT(create({1, 16}, Loss::kDistill, false, {{.flip = true}}), FailsWith("an image"));
}

TEST(CheckpointTest, RefusesOtherFilesVersionsAndDamage) {
  const ScratchFolder folder;
  const std::string path = folder.Path("state");
  Must(
      WriteCheckpoint(path, {{"a", MakeVector<float>({1, 2})}, {"empty", MakeVector<double>({})}}));
  EXPECT_TRUE(AllClose(Must(ReadCheckpoint(path)).at("a"), MakeVector<float>({1, 2})));
  const std::string bytes = Must(ReadFile(path));
  EXPECT_THAT(ReadCheckpoint(folder.Write("short", bytes.substr(0, bytes.size() / 2))),
              FailsWith("short"));

  const auto read_with = [&](int64_t version, const Shape& row) {
    const Array arrays[] = {ArrayOf("octet_checkpoint_version", MakeScalar(version)),
                            ArrayOf("table", MakeTensor({1, 3}, row)),
                            ArrayOf("bytes", Tensor(DType::kUint8, {9}))};
    Must(WriteNpz(path, std::span(arrays).subspan(version == 0 ? 1 : 0)));
    return ReadCheckpoint(path).status();
  };
  EXPECT_TRUE(read_with(1, {1, 1, 2}).ok());
  EXPECT_THAT(read_with(0, {1, 1, 2}), FailsWith("not a checkpoint"));
  EXPECT_THAT(read_with(2, {1, 1, 2}), FailsWith("version 2"));
  for (const Shape& row : {Shape{1, 1, 3}, {10, 1, 0}, {1, 99, 1}, {1, 1, -1}, {1, 1, INT64_MAX}})
    EXPECT_THAT(read_with(1, row), FailsWith("damaged"));
}

}  // namespace
}  // namespace octet::internal
