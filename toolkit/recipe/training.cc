// The sections `train` and `pruning`.
#include <algorithm>

#include "absl/strings/strip.h"
#include "octet/names.h"
#include "toolkit/recipe/sections.h"
#include "toolkit/train/pruning/patterns.h"

namespace octet::internal {
namespace {

constexpr Named<OptimizerKind> kOptimizerSections[] = {
    {"SGD", OptimizerKind::kSgd}, {"Adam", OptimizerKind::kAdam}, {"AdamW", OptimizerKind::kAdamW}};
constexpr Named<Loss> kCriteria[] = {{"CrossEntropyLoss", Loss::kCrossEntropy},
                                     {"SparseCategoricalCrossentropy", Loss::kCrossEntropy},
                                     {"MSELoss", Loss::kMse},
                                     {"distill", Loss::kDistill}};

Key OptimizerKey() {
  const Key rate = NumberKey("learning_rate", 0);
  const Key decay = NumberKey("weight_decay", 0);
  const std::vector<Key> adam = {rate,
                                 decay,
                                 NumberKey("beta_1", 0, 1),
                                 NumberKey("beta_2", 0, 1),
                                 NumberKey("epsilon", 0, 1),
                                 ChoiceKey("amsgrad", {"false", "False"})};
  return Section("optimizer",
                 {Section("SGD", {rate, decay, NumberKey("momentum", 0, 1), BoolKey("nesterov")}),
                  Section("Adam", adam), Section("AdamW", adam)});
}

Key CriterionKey() {
  std::vector<Key> losses;
  for (const Named<Loss>& loss : kCriteria) {
    losses.push_back(Section(
        loss.name,
        {ChoiceKey("reduction", {"mean", "sum", "auto", "sum_over_batch_size"}),
         BoolKey("from_logits").Ignored("Octet sees whether the model ends in a Softmax")}));
  }
  return Section("criterion", std::move(losses));
}

// The keys of both forms that a single rule may override.
std::vector<Key> RuleKeys(std::vector<Key> more) {
  more.insert(more.end(), {NumberKey("initial_sparsity", 0, 1), NumberKey("init_sparsity", 0, 1),
                           NumberKey("target_sparsity", 0, 1), IntegerKey("start_epoch", 0),
                           IntegerKey("end_epoch", 0), IntegerKey("update_frequency", 1),
                           IntegerKey("frequency", 1), IntegerKey("start_step", 0),
                           IntegerKey("end_step", 0), IntegerKey("update_frequency_on_step", 1),
                           ChoiceKey("sparsity_decay_type", {"linear", "cube"}), TextKey("pattern"),
                           TextKey("names").List(), TextKey("weights").List(),
                           ChoiceKey("prune_type", {"compensated", "basic_magnitude", "magnitude"}),
                           ChoiceKey("method", {"per_tensor"})});
  return more;
}

PruneRule Overridden(PruneRule rule, const Tree& keys) {
  for (const char* key : {"initial_sparsity", "init_sparsity"})
    keys[key].CopyTo(rule.initial_sparsity);
  keys["target_sparsity"].CopyTo(rule.target_sparsity);
  for (const char* key : {"start_epoch", "start_step"}) keys[key].CopyTo(rule.start);
  for (const char* key : {"end_epoch", "end_step"}) keys[key].CopyTo(rule.end);
  for (const char* key : {"update_frequency", "frequency", "update_frequency_on_step"})
    keys[key].CopyTo(rule.frequency);
  for (const char* key : {"names", "weights"}) keys[key].CopyTo(rule.names);
  if (keys["start_epoch"] || keys["end_epoch"]) rule.in_steps = false;
  if (keys["start_step"] || keys["end_step"]) rule.in_steps = true;
  if (keys["sparsity_decay_type"]) rule.cubic = keys["sparsity_decay_type"].text == "cube";
  if (keys["pattern"]) rule.pattern = absl::StripPrefix(keys["pattern"].text, "tile_pattern_");
  if (keys["prune_type"])
    rule.method = keys["prune_type"].text == "compensated" ? PruneMethod::kCompensated
                                                           : PruneMethod::kMagnitude;
  return rule;
}

// Adds a rule for each of `pruners`, or else the one that `shared` describes.
absl::Status AddRules(const PruneRule& shared, const Tree& where, std::span<const Tree> pruners,
                      std::vector<PruneRule>& rules) {
  for (const Tree& keys : pruners.empty() ? std::span(&where, 1) : pruners) {
    const PruneRule& rule = rules.emplace_back(Overridden(shared, keys));
    OCTET_ASSIGN_OR_RETURN(const PrunePattern pattern,
                           WithContext(ParsePrunePattern(rule.pattern), Where(keys) + "pattern"));
    if (rule.target_sparsity == 0 && pattern.keep == 0)
      return InvalidAt(keys, "pruning needs a target_sparsity above 0");
  }
  return absl::OkStatus();
}

// In the older form, names of rules and shared keys stand side by side.
absl::Status AddOlderRules(PruneRule outer, const Tree& magnitude, Recipe& recipe) {
  outer.method = PruneMethod::kMagnitude;
  const Key schema = Section("", RuleKeys({}));
  Tree shared = magnitude;
  shared.key = "pruning.magnitude";
  std::erase_if(shared.items, [](const Tree& item) { return item.kind == Tree::kMapping; });
  OCTET_ASSIGN_OR_RETURN(shared, Resolve(shared, schema, "", recipe.notes));
  std::vector<Tree> pruners;
  for (const Tree& item : magnitude.items) {
    if (item.kind != Tree::kMapping) continue;
    OCTET_ASSIGN_OR_RETURN(pruners.emplace_back(), Resolve(item, schema, "", recipe.notes));
  }
  return AddRules(Overridden(outer, shared), shared, pruners, recipe.train.pruning);
}

absl::Status ReadPruning(const Tree& pruning, Recipe& recipe) {
  const PruneRule outer = Overridden({}, pruning);
  const Tree& newer = pruning["approach"]["weight_compression"];
  if (newer)
    OCTET_RETURN_IF_ERROR(AddRules(Overridden(outer, newer), newer, newer["pruners"].Entries(),
                                   recipe.train.pruning));
  if (pruning["magnitude"]) return AddOlderRules(outer, pruning["magnitude"], recipe);
  return newer || outer.target_sparsity == 0 ? absl::OkStatus()
                                             : AddRules(outer, pruning, {}, recipe.train.pruning);
}

// The one key of a section such as `optimizer`, as a choice.
absl::StatusOr<Tree> OnlyKey(const Tree& section) {
  if (section.items.size() > 1)
    return InvalidAt(section.items[1], section.key, " takes one entry; remove the others");
  if (section.items.empty()) return Tree();
  Tree only = section.items[0];
  only.text = only.key;
  return only;
}

absl::Status ReadOptimizer(const Tree& train, OptimizerOptions& options) {
  OCTET_ASSIGN_OR_RETURN(const Tree optimizer, OnlyKey(train["optimizer"]));
  CopyChoice(optimizer, kOptimizerSections, options.kind);
  optimizer["learning_rate"].CopyTo(options.learning_rate);
  optimizer["momentum"].CopyTo(options.momentum);
  optimizer["nesterov"].CopyTo(options.nesterov);
  optimizer["weight_decay"].CopyTo(options.weight_decay);
  optimizer["beta_1"].CopyTo(options.beta1);
  optimizer["beta_2"].CopyTo(options.beta2);
  optimizer["epsilon"].CopyTo(options.epsilon);
  if (options.learning_rate)
    options.schedule = RateSchedule::kConstant;  // As in Neural Compressor.
  CopyChoice(train["schedule"], kRateSchedules, options.schedule);
  train["warmup"].CopyTo(options.warmup_steps);
  train["decay_epochs"].CopyTo(options.decay_epochs);
  train["decay_factor"].CopyTo(options.decay_factor);
  return absl::OkStatus();
}

void ReadPoint(const Tree& train, const std::string& stem, TrainPoint& point) {
  const Tree& step = train[stem + "_iter"];
  const Tree& epoch = train[stem + "_begin"];
  if (step || epoch) point = {};
  step.CopyTo(point.step);
  epoch.CopyTo(point.epoch);
}

void ReadQat(const Tree& train, QatOptions& options) {
  train["calibrate_steps"].CopyTo(options.calibrate_steps);
  if (options.calibrate_steps > 0) options.method = QatMethod::kObserver;
  CopyChoice(train["qat"], kQatMethods, options.method);
  CopyChoice(train["preset"], kQatPresets, options.preset);
  CopyChoice(train["observer"], kObserverKinds, options.observer);
  ReadPoint(train, "start", options.start);
  ReadPoint(train, "enable_observer", options.enable_observers);
  ReadPoint(train, "disable_observer", options.disable_observers);
  train["update_observer_stats_period"].CopyTo(options.observer_period);
  options.scales_from_first_batch = train["lsq_start"].text == "first-batch";
  train["learn_zero_points"].CopyTo(options.learn_zero_points);
}

absl::Status ReadValidation(const Tree& train, ValidationOptions& options) {
  train["val_begin"].CopyTo(options.begin);
  train["val_interval"].CopyTo(options.interval);
  for (const Tree& change : train["dynamic_intervals"].items) {
    if (change.items.size() != 2)
      return InvalidAt(train["dynamic_intervals"],
                       "dynamic_intervals takes pairs of an epoch and an interval");
    options.dynamic_intervals[change.items[0].integer()] = change.items[1].integer();
  }
  return absl::OkStatus();
}

absl::Status ReadTrain(const Tree& train, TrainOptions& options) {
  if (train["end_epoch"])
    options.epochs = train["end_epoch"].integer() - train["start_epoch"].integer();
  for (const char* key : {"epoch", "max_epochs"}) train[key].CopyTo(options.epochs);
  train["max_iter"].CopyTo(options.max_steps);
  train["seed"].CopyTo(options.seed);
  train["dataloader"]["shuffle"].CopyTo(options.shuffle);
  OCTET_ASSIGN_OR_RETURN(const Tree criterion, OnlyKey(train["criterion"]));
  CopyChoice(criterion, kCriteria, options.loss);
  options.sum_loss = criterion["reduction"].text == "sum";
  if (train["augment"]) {
    Augmentation& chosen = options.augmentation.emplace();
    for (const Tree& entry : train["augment"].Entries()) {
      chosen.crop |= entry.text == "crop";
      chosen.flip |= entry.text == "flip";
      chosen.colour |= entry.text == "colour" || entry.text == "color";
    }
  }
  train["freeze"].CopyTo(options.frozen);
  ReadPoint(train, "freeze_bn", options.freeze_batch_norm);
  train["ema"]["decay"].CopyTo(options.ema_decay);
  train["ema"]["export"].CopyTo(options.export_ema);
  train["checkpoint"].CopyTo(options.checkpoint);
  train["checkpoint_steps"].CopyTo(options.checkpoint_steps);
  train["resume"].CopyTo(options.resume);
  ReadQat(train, options.qat);
  OCTET_RETURN_IF_ERROR(ReadValidation(train, options.validation));
  return ReadOptimizer(train, options.optimizer);
}

absl::Status ReadTrainData(const Tree& train, const LoaderContext& context, Recipe& recipe) {
  recipe.train_data = recipe.data;
  recipe.train_data.samples = 0;
  recipe.train_data.batch = 0;
  if (train["dataloader"]) {
    OCTET_ASSIGN_OR_RETURN(
        recipe.train_data,
        ReadDataLoader(train["dataloader"], train["postprocess"], context, recipe.notes));
  }
  if (!train["iteration"]) return absl::OkStatus();
  if (recipe.train_data.batch == 0)
    return InvalidAt(train["iteration"],
                     "iteration counts the batches of an epoch; give the dataloader a batch_size");
  recipe.train_data.samples = train["iteration"].integer() * recipe.train_data.batch;
  return absl::OkStatus();
}

}  // namespace

Key TrainKey() {
  std::vector<Key> keys = {
      DataLoaderKey(),
      PostprocessKey(),
      OptimizerKey(),
      CriterionKey(),
      IntegerKey("epoch", 1, 1e6),
      IntegerKey("max_epochs", 1, 1e6),
      IntegerKey("start_epoch", 0, 1e6),
      IntegerKey("end_epoch", 1, 1e6),
      IntegerKey("iteration", 1),
      IntegerKey("max_iter", 1),
      IntegerKey("seed", 0),
      ChoiceKey("schedule", kRateSchedules),
      IntegerKey("warmup", 0),
      IntegerKey("decay_epochs", 1),
      NumberKey("decay_factor", 0, 1),
      TextKey("freeze").List(),
      ChoiceKey("augment", {"crop", "flip", "colour", "color", "none"}).List(),
      Section("ema", {NumberKey("decay", 0, 1).Default("0.999"), BoolKey("export")}),
      ChoiceKey("qat", kQatMethods),
      ChoiceKey("preset", kQatPresets),
      ChoiceKey("observer", kObserverKinds),
      IntegerKey("update_observer_stats_period", 0),
      IntegerKey("calibrate_steps", 1),
      ChoiceKey("lsq_start", {"calibrated", "first-batch"}),
      BoolKey("learn_zero_points"),
      IntegerKey("val_begin", 0),
      IntegerKey("val_interval", 1),
      ShapesKey("dynamic_intervals"),
      TextKey("checkpoint"),
      IntegerKey("checkpoint_steps", 1),
      PathKey("resume"),
      IntegerKey("frequency", 0).Ignored("pruning has its own frequency"),
      TextKey("execution_mode").Ignored("Octet trains the ONNX graph"),
      TextKey("hostfile").Ignored("give it to mpirun, and Octet --distributed")};
  for (const char* name :
       {"start_iter", "start_begin", "enable_observer_iter", "enable_observer_begin",
        "disable_observer_iter", "disable_observer_begin", "freeze_bn_iter", "freeze_bn_begin"})
    keys.push_back(IntegerKey(name, -kLargestSetting));
  return Section("train", std::move(keys));
}

Key PruningKey() {
  const Key newer =
      Section("weight_compression", RuleKeys({Section("pruners", RuleKeys({})).List()}));
  return Section("pruning",
                 RuleKeys({TrainKey(), Section("approach", {newer}), AnyKey("magnitude")}));
}

absl::Status ReadTraining(const Tree& tree, const LoaderContext& context, Recipe& recipe) {
  const Tree* train = &tree["train"];
  for (const Tree* other : {&tree["quantization"]["train"], &tree["pruning"]["train"]}) {
    if (*train && *other)
      return InvalidAt(*other, "there is one training run; keep one `train` section");
    if (*other) train = other;
  }
  TrainOptions& options = recipe.train;
  options.qat.quantize = recipe.quantize;
  if (tree["quantization"]["approach"].text == "quant_aware_training")
    options.qat.method = QatMethod::kObserver;
  options.validation = {.data = recipe.eval_data,
                        .metrics = recipe.evaluation.metrics,
                        .detection = recipe.evaluation.detection,
                        .model_as_labels = recipe.evaluation.model_as_labels,
                        .end_token = recipe.evaluation.end_token};
  options.output = recipe.evaluation.output;
  options.report_path = recipe.quantize.report_path;
  options.threads = recipe.quantize.threads;
  OCTET_RETURN_IF_ERROR(ReadTrain(*train, options));
  OCTET_RETURN_IF_ERROR(ReadPruning(tree["pruning"], recipe));
  // Without a length of its own, the run lasts until all pruning is done.
  const bool has_length = options.epochs != 0 || options.max_steps != 0;
  for (const PruneRule& rule : options.pruning) {
    if (!has_length && rule.end && !rule.in_steps)
      options.epochs = std::max(options.epochs, *rule.end + 1);
  }
  return ReadTrainData(*train, context, recipe);
}

}  // namespace octet::internal
