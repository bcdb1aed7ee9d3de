// The flags that say how to train.
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "cli/flag_sets.h"

namespace octet::internal {
namespace {

constexpr double kMaxCount = 1e9;

// For a number that goes elsewhere than into a plain variable.
Flags::Setter NumberSetter(bool whole, double most, std::function<void(double)> set) {
  return [whole, most, set = std::move(set)](const std::string& text) {
    const double number = Flags::ParseNumber(text, whole, 0, most);
    set(number);
  };
}

void AddPoint(Flags& flags, const std::string& stem, const std::string& what, TrainPoint& point) {
  flags.Add(stem + "-iter", "N", what + " from this step, counted from 0",
            NumberSetter(true, kMaxCount,
                         [&point](double step) { point = {.step = static_cast<int64_t>(step)}; }));
  flags.Add(stem + "-begin", "N", "The same from this epoch, counted from 1; 0 for never",
            NumberSetter(true, kMaxCount, [&point](double epoch) {
              point = {.epoch = static_cast<int64_t>(epoch)};
            }));
}

Augmentation ParseAugmentation(const std::string& text) {
  Augmentation chosen;
  const std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(text), absl::ByAnyChar(",;+ "), absl::SkipEmpty());
  if (words == std::vector<std::string>{"none"}) return chosen;
  Require(!words.empty(), "give some of crop, flip and colour, or none");
  for (const std::string& word : words) {
    const bool is_colour = word == "colour" || word == "color";
    Require(is_colour || word == "crop" || word == "flip", "'", word,
            "' is no augmentation; give some of crop, flip and colour, or none");
    (is_colour ? chosen.colour : word == "crop" ? chosen.crop : chosen.flip) = true;
  }
  return chosen;
}

void AddOptimizerFlags(Flags& flags, OptimizerOptions& options) {
  flags.Choice("--optimizer", "Default: adamw", options.kind, kOptimizers);
  flags.Add("--learning-rate,--lr", "X",
            "Default: by the size of each weight, and how hard the model is compressed",
            NumberSetter(false, 1e30, [&options](double rate) { options.learning_rate = rate; }));
  flags.Range("--momentum", "Of SGD (default 0)", options.momentum, 0, 1);
  flags.Switch("--nesterov", "Nesterov's momentum", options.nesterov);
  flags.Range("--weight-decay", "Default: 0", options.weight_decay, 0, kMaxCount);
  flags.Choice("--schedule", "Of the learning rate (default cosine)", options.schedule,
               kRateSchedules);
  flags.Add("--warmup", "N",
            "Steps over which the rate rises (default 5%, or none with --learning-rate)",
            NumberSetter(true, kMaxCount, [&options](double steps) {
              options.warmup_steps = static_cast<int64_t>(steps);
            }));
  flags.Range("--decay-epochs", "Between the drops of --schedule step (default 1)",
              options.decay_epochs, 1, kMaxCount);
  flags.Range("--decay-factor", "Of each drop (default 0.1)", options.decay_factor, 0, 1);
}

void AddQatFlags(Flags& flags, QatOptions& options) {
  flags.Choice(
      "--qat",
      "Train with fake quantization, and write int8: scales follow observers, or are learned",
      options.method, kQatMethods);
  flags.Choice("--preset",
               "fbgemm: weights per channel, 7-bit activations. qnnpack: per tensor, 8 bits",
               options.preset, kQatPresets);
  AddQuantizeFlags(flags, options.quantize);
  AddPoint(flags, "--start", "Fake quantization is on", options.start);
  flags.Choice("--observer", "For activations (default moving-average)", options.observer,
               kObserverKinds);
  AddPoint(flags, "--enable-observer", "Observers follow the data", options.enable_observers);
  AddPoint(flags, "--disable-observer", "Observers rest", options.disable_observers);
  flags.Range("--observer-period", "Steps between the updates of an updateable observer",
              options.observer_period, 0, kMaxCount);
  flags.Range("--calibrate-steps", "Only move the observers, for so many steps",
              options.calibrate_steps, 1, kMaxCount);
  flags.Choice<bool>("--lsq-start", "Where LSQ's first scales come from (default calibrated)",
                     options.scales_from_first_batch,
                     {{"calibrated", false}, {"first-batch", true}});
  flags.Switch("--learn-zero-points", "With --qat lsq", options.learn_zero_points);
}

void AddPruningFlags(Flags& flags, std::vector<PruneRule>& rules) {
  const auto all = [&rules]() -> std::span<PruneRule> {
    if (rules.empty()) rules.emplace_back();
    return rules;
  };
  const auto set = [all](auto PruneRule::* field, const auto& value) {
    for (PruneRule& rule : all()) rule.*field = value;
  };
  const auto share = [set](double PruneRule::* field) {
    return NumberSetter(false, 1, [=](double value) { set(field, value); });
  };
  const auto time = [set](auto PruneRule::* field) {
    return NumberSetter(true, kMaxCount,
                        [=](double value) { set(field, static_cast<int64_t>(value)); });
  };
  flags.Add("--sparsity", "X",
            "The share of the weights to prune; with --pattern channels, of the multiply-adds",
            share(&PruneRule::target_sparsity));
  flags.Add("--pattern", "1x1|4x1|2:4|channels",
            "Prune single weights (default), blocks, to N of each M, or whole channels, which "
            "makes the model faster",
            [set](const std::string& text) { set(&PruneRule::pattern, text); });
  flags.Add("--prune-method", "compensated|magnitude",
            "Let the other weights make up for those removed (default), or only zero the smallest",
            [set](const std::string& text) {
              const auto* found = std::ranges::find(kPruneMethods, absl::AsciiStrToLower(text),
                                                    &Named<PruneMethod>::name);
              Require(found != std::end(kPruneMethods), "'", text,
                      "' is neither compensated nor magnitude");
              set(&PruneRule::method, found->value);
            });
  flags.Add(
      "--prune", "NAME",
      "A weight, node, operator type or regular expression; repeatable. Default: all layers",
      [all](const std::string& text) { all().back().names.push_back(text); }, Flags::kRepeatable);
  flags.Add("--initial-sparsity", "X", "Default: 0", share(&PruneRule::initial_sparsity));
  flags.Add("--prune-start", "N", "The first epoch of pruning, counted from 0",
            time(&PruneRule::start));
  flags.Add(
      "--prune-end", "N",
      "The epoch that reaches the target. Default: the first; by magnitude, after 60% of the steps",
      time(&PruneRule::end));
  flags.Add("--prune-frequency", "N", "Epochs between new masks (default 1)",
            time(&PruneRule::frequency));
  flags.Switch("--prune-in-steps", "Those three count steps",
               [set] { set(&PruneRule::in_steps, true); });
  flags.Switch("--prune-cubic", "Rise fast at first, and not in equal steps",
               [set] { set(&PruneRule::cubic, true); });
}

}  // namespace

void AddTrainFlags(Flags& flags, TrainOptions& options) {
  flags.Group("STEPS AND LOSS");
  flags.Add("--epochs", "N",
            "Default: as many as make 1,000 steps, at most 30. With 0, it only prunes",
            NumberSetter(true, 1e6, [&options](double epochs) {
              options.epochs = static_cast<int64_t>(epochs);
              options.prune_only = epochs == 0;
            }));
  flags.Range("--steps", "Stop after so many", options.max_steps, 1, kMaxCount);
  flags.Choice("--loss",
               "Default: cross-entropy with labels, else distill, which matches the given model",
               options.loss, kLosses);
  flags.Choice<bool>("--reduction", "Of the loss over a step's samples (default mean)",
                     options.sum_loss, {{"mean", false}, {"sum", true}});
  flags.Range("--seed", "Of the order and the augmentation of the samples (default 0)",
              options.seed, 0, 1e15);
  flags.Switch("--no-shuffle", "Take the samples in the order of the data",
               [&options] { options.shuffle = false; });
  flags.Add(
      "--augment", "crop,flip,colour|none",
      "Changes to each step's images. Default: all when distilling, else none",
      [&options](const std::string& text) { options.augmentation = ParseAugmentation(text); });

  flags.Group("OPTIMIZER");
  AddOptimizerFlags(flags, options.optimizer);
  flags.Texts("--freeze", "NAME", "Weights that stay as they are, named as for --prune; repeatable",
              options.frozen);
  AddPoint(flags, "--freeze-bn", "Batch normalization uses its running statistics",
           options.freeze_batch_norm);
  flags.Switch("--ema", "Keep a moving average of the weights, with a decay of 0.999",
               [&options] { options.ema_decay = 0.999; });
  flags.Range("--ema-decay", "The same, with another decay", options.ema_decay, 0, 1);
  flags.Choice<bool>("--export", "Which weights to write", options.export_ema,
                     {{"default", false}, {"ema", true}});
  flags.Group("QUANTIZATION");
  AddQatFlags(flags, options.qat);
  flags.Group("PRUNING");
  AddPruningFlags(flags, options.pruning);
  flags.Group("VALIDATION AND CHECKPOINTS");
  flags.Text("--eval-data", "DATA", "Validate on this, prepared as --data is",
             options.validation.data.path);
  flags.Text("--eval-labels", "PATH", "Its boxes, as for --labels", options.validation.data.labels);
  flags.Range("--eval-samples", "Use only so many samples of it", options.validation.data.samples,
              1, kMaxCount);
  flags.Range("--val-begin", "Validate once so many epochs are finished (default 1)",
              options.validation.begin, 0, kMaxCount);
  flags.Range("--val-interval", "And then at each multiple of this (default 1)",
              options.validation.interval, 1, kMaxCount);
  flags.Text("--checkpoint", "FILE", "Keep the state here, after each epoch and when interrupted",
             options.checkpoint);
  flags.Range("--checkpoint-steps", "And also every so many steps", options.checkpoint_steps, 1,
              kMaxCount);
  flags.Text("--resume", "FILE", "Go on from a checkpoint, with the same flags", options.resume);
}

}  // namespace octet::internal
