#include "toolkit/train/options.h"

#include <algorithm>
#include <cmath>

#include "toolkit/quantize/quantizer.h"
#include "toolkit/train/pruning/patterns.h"

namespace octet::internal {
namespace {

constexpr int64_t kMostEpochs = 1'000'000;

bool IsShare(double value) { return value >= 0 && value < 1; }
bool IsAmount(double value) { return value >= 0 && std::isfinite(value); }

absl::Status CheckOptimizer(const OptimizerOptions& options) {
  OCTET_REQUIRE(IsAmount(options.learning_rate.value_or(0)) && IsAmount(options.weight_decay),
                "the learning rate and the weight decay must be finite, and 0 or more");
  OCTET_REQUIRE(IsShare(options.momentum) && IsShare(options.beta1) && IsShare(options.beta2),
                "momentum and the betas must be at least 0 and below 1");
  OCTET_REQUIRE(IsAmount(options.epsilon) && options.epsilon > 0,
                "Adam's epsilon must be positive");
  OCTET_REQUIRE(options.momentum == 0 || options.kind == OptimizerKind::kSgd,
                "momentum is a setting of SGD; choose that optimizer, or leave it out");
  OCTET_REQUIRE(!options.nesterov || options.momentum > 0,
                "Nesterov's method needs SGD with a momentum");
  OCTET_REQUIRE(options.warmup_steps.value_or(0) >= 0 && options.decay_epochs > 0 &&
                    IsAmount(options.decay_factor),
                "the warm-up and the decay factor must be 0 or more, and the epochs between decays "
                "1 or more");
  return absl::OkStatus();
}

absl::Status CheckPruning(const TrainOptions& options) {
  OCTET_REQUIRE(
      !options.prune_only || !options.pruning.empty(),
      "without epochs, only pruning is left to do; give --sparsity, or --epochs of 1 or more");
  OCTET_REQUIRE(
      !options.prune_only || (options.max_steps == 0 && options.qat.calibrate_steps == 0 &&
                              options.checkpoint.empty() && options.resume.empty()),
      "without epochs, there are no steps and no checkpoints; leave those flags out");
  int channel_rules = 0;
  for (const PruneRule& rule : options.pruning) {
    OCTET_ASSIGN_OR_RETURN(const PrunePattern pattern, ParsePrunePattern(rule.pattern));
    OCTET_REQUIRE(rule.target_sparsity > 0 || pattern.keep > 0,
                  "pruning needs --sparsity above 0, or a --pattern such as 2:4");
    const bool is_gradual =
        rule.start != 0 || rule.end.value_or(0) != 0 || rule.initial_sparsity != 0 || rule.cubic;
    OCTET_REQUIRE(
        !is_gradual || !(pattern.channels || options.prune_only),
        pattern.channels ? "channels go" : "without epochs, weights go",
        " at once, before the first step; leave out the start, the end and the initial sparsity");
    if (!pattern.channels) continue;
    OCTET_REQUIRE(++channel_rules == 1,
                  "only one rule may have the pattern channels; name all its layers there");
    OCTET_REQUIRE(rule.method == PruneMethod::kCompensated,
                  "channels are always pruned with compensation; leave out the method");
  }
  return absl::OkStatus();
}

absl::Status CheckQat(const QatOptions& options) {
  const QuantizeOptions& quantize = options.quantize;
  OCTET_REQUIRE(
      options.method != QatMethod::kNone ||
          (quantize.weight_bits == 8 && quantize.activation_bits == 8 &&
           options.preset == QatPreset::kNone && quantize.keep_float.empty()),
      "bits, presets and nodes kept in float are settings of QAT; add --qat observer or --qat lsq");
  OCTET_REQUIRE(options.method == QatMethod::kLsq ||
                    !(options.scales_from_first_batch || options.learn_zero_points),
                "scales from the first batch and learned zero points are settings of --qat lsq");
  OCTET_REQUIRE(options.observer_period >= 0 && options.calibrate_steps >= 0,
                "the observers' period and the calibration steps must be 0 or more");
  OCTET_REQUIRE(
      options.method == QatMethod::kObserver ||
          (options.calibrate_steps == 0 && options.observer == ObserverKind::kMovingAverage),
      "calibration steps and the kind of observer are settings of --qat observer");
  return CheckQuantizing(quantize);
}

}  // namespace

absl::Status CheckTraining(const TrainOptions& options) {
  OCTET_REQUIRE(options.epochs >= 0 && options.epochs <= kMostEpochs,
                "the epochs must be from 0 to ", kMostEpochs);
  OCTET_REQUIRE(options.max_steps >= 0 && options.checkpoint_steps >= 0 && options.threads >= 0,
                "counts of steps and of threads must be 0 or more");
  OCTET_REQUIRE(options.checkpoint_steps == 0 || !options.checkpoint.empty(),
                "steps between checkpoints need a checkpoint file; add --checkpoint");
  OCTET_REQUIRE(IsShare(options.ema_decay),
                "the decay of the moving average must be at least 0 and below 1");
  OCTET_REQUIRE(!options.export_ema || options.ema_decay > 0,
                "there is no moving average to export; add --ema");
  const ValidationOptions& validation = options.validation;
  OCTET_REQUIRE(validation.interval > 0 &&
                    std::ranges::all_of(validation.dynamic_intervals,
                                        [](const auto& entry) { return entry.second > 0; }),
                "validation intervals must be 1 or more");
  OCTET_RETURN_IF_ERROR(CheckPruning(options));
  OCTET_RETURN_IF_ERROR(CheckOptimizer(options.optimizer));
  return CheckQat(options.qat);
}

}  // namespace octet::internal
