// All that a run does before its first step.
#include <algorithm>
#include <cmath>

#include "graph/base/cpu.h"
#include "kernels/parallel.h"
#include "quant/algorithms/pruned.h"
#include "toolkit/train/gradients/differentiate.h"
#include "toolkit/train/options.h"
#include "toolkit/train/pruning/channels.h"
#include "toolkit/train/training.h"

namespace octet::internal {
namespace {

constexpr char kKeptChannels[] = "kept channels";
constexpr char kStartPrefix[] = "pruned ";
constexpr int64_t kDefaultSteps = 1000;
constexpr int64_t kMostDefaultEpochs = 30;
constexpr int64_t kCalibrationSamples = 128;
constexpr int64_t kBalancingSamples = 32;
constexpr int64_t kPruningSamples = 512;

// The relative rate at 4 bits or fewer, and the weights' share of it.
constexpr double kPolishingRate = 2e-3;
constexpr double kRoundingShare = 0.5;

// The share of its own size by which Adam moves a weight when no learning rate is given. A model
// that loses little should only be nudged; one that loses much has to learn anew. Only batch
// statistics keep a deep model stable under large steps. QAT on labels `may_drift` from a model
// that was good, by more than rounding cost it, so its rate shrinks with the rounding step.
double RelativeRate(int bits, bool prunes, bool batch_statistics, bool may_drift) {
  constexpr double kGentle = 3e-4;
  constexpr double kModerate = 1e-3;
  constexpr double kStrong = 1e-2;
  if (prunes) return batch_statistics ? kStrong : kModerate;
  if (!batch_statistics) return may_drift && bits > 4 ? std::ldexp(kGentle, 4 - bits) : kGentle;
  return std::min(kStrong, kGentle * std::pow(kStrong / kGentle, (8 - bits) / 4.0));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Training>> Training::Create(Graph graph, const Source& source,
                                                           const TrainOptions& options,
                                                           Callbacks callbacks) {
  OCTET_RETURN_IF_ERROR(CheckTraining(options));
  OCTET_RETURN_IF_ERROR(CheckShapesAreStatic(graph));
  std::unique_ptr<Training> run(new Training);
  run->options_ = options;
  if (options.threads == 0) run->options_.threads = AvailableCpus();
  const ThreadScope threads(run->options_.threads);
  run->callbacks_ = std::move(callbacks);
  run->fingerprint_ = ModelFingerprint(graph);
  OCTET_ASSIGN_OR_RETURN(const Checkpoint saved, run->LoadCheckpoint());
  OCTET_RETURN_IF_ERROR(run->Prepare(std::move(graph), source, saved));
  OCTET_RETURN_IF_ERROR(run->Begin(saved));
  return run;
}

absl::Status Training::Prepare(Graph graph, const Source& source, const Checkpoint& saved) {
  OCTET_ASSIGN_OR_RETURN(
      sampler_,
      Sampler::Create(source.data, graph.inputs, {source.batch, options_.shuffle, options_.seed}));
  SetClock();
  const Batch& example = sampler_->first();
  OCTET_ASSIGN_OR_RETURN(objective_, Objective::Create(graph, example, options_));
  report_.loss = options_.loss = objective_->kind();
  OCTET_ASSIGN_OR_RETURN(
      augmenter_, Augmenter::Create(options_.augmentation, graph.inputs, example, report_.loss,
                                    source.is_image_files, options_.seed));
  OCTET_RETURN_IF_ERROR(Identify(source.data));
  if (!saved.empty()) OCTET_RETURN_IF_ERROR(WithContext(CheckIsSameRun(saved), options_.resume));
  graph_ = std::move(graph);
  OCTET_RETURN_IF_ERROR(NarrowModel(saved));
  if (report_.loss == Loss::kDistill && !HasFirstDefaults()) {
    const std::unique_ptr<Dataset> some = sampler_->Spread(kBalancingSamples);
    OCTET_ASSIGN_OR_RETURN(const Samples samples, Samples::List(*some, graph_.inputs, {}));
    OCTET_RETURN_IF_ERROR(objective_->Balance(samples));
  }
  return PrepareVariables(saved);
}

void Training::SetClock() {
  clock_.steps_per_epoch = sampler_->steps_per_epoch();
  const int64_t limit =
      options_.qat.calibrate_steps > 0 ? options_.qat.calibrate_steps : options_.max_steps;
  const int64_t epochs =
      options_.epochs > 0
          ? options_.epochs
          : std::min(CeilDiv(kDefaultSteps, clock_.steps_per_epoch), kMostDefaultEpochs);
  clock_.total_steps = epochs * clock_.steps_per_epoch;
  if (limit > 0)
    clock_.total_steps = options_.epochs > 0 ? std::min(limit, clock_.total_steps) : limit;
  if (options_.prune_only) clock_.total_steps = 0;
  report_ = {.samples = sampler_->sample_count(),
             .batch = sampler_->batch(),
             .total_steps = clock_.total_steps,
             .steps_per_epoch = clock_.steps_per_epoch};
}

std::unique_ptr<Dataset> Training::PruningData() const {
  return augmenter_->Extend(sampler_->Spread(kPruningSamples), kPruningSamples);
}

absl::Status Training::NarrowModel(const Checkpoint& saved) {
  const PruneRule* rule = FindChannelRule(options_.pruning);
  if (rule == nullptr) return absl::OkStatus();
  const auto kept = saved.find(kKeptChannels);
  OCTET_REQUIRE(saved.empty() || kept != saved.end(), options_.resume,
                ": has no pruned channels; train from the start");
  OCTET_ASSIGN_OR_RETURN(NarrowedModel narrowed,
                         PruneChannels(std::move(graph_), *rule, options_.frozen, sampler_->first(),
                                       *PruningData(), saved.empty() ? Tensor() : kept->second,
                                       {options_.threads, options_.progress}));
  graph_ = std::move(narrowed.graph);
  start_[kKeptChannels] = narrowed.kept;
  report_.removed_mac_share = narrowed.removed_share;
  return absl::OkStatus();
}

// QAT's calibration and the optimizer's rates follow from the pruned weights. Other threads or CPUs
// might prune a few others, so a checkpoint keeps them.
absl::Status Training::PruneAtStart(const Checkpoint& saved) {
  if (options_.pruning.empty() || !(HasFinalSparsity() || report_.removed_mac_share))
    return absl::OkStatus();
  if (saved.empty()) OCTET_RETURN_IF_ERROR(Prune());
  for (Variable& variable : variables_) {
    const std::string name = kStartPrefix + variable.name;
    if (!saved.empty()) {
      OCTET_RETURN_IF_ERROR(WithContext(CopySaved(saved, name, variable.value), options_.resume));
      if (saved.contains("mask " + variable.name))
        variable.mask = Cast(variable.value, DType::kBool);
    }
    if (!options_.checkpoint.empty()) start_[name] = Clone(variable.value);
  }
  return absl::OkStatus();
}

void Training::ChooseStatistics() {
  if (!UsesBatchStatistics()) return;
  // The given model, which is to be matched, has its running statistics. Those of changed images
  // would also suit real ones less.
  const auto compensates = [](const PruneRule& rule) {
    return rule.method == PruneMethod::kCompensated;
  };
  const bool is_default =
      options_.freeze_batch_norm.step < 0 && options_.freeze_batch_norm.epoch <= 0;
  if (is_default && report_.loss == Loss::kDistill &&
      (augmenter_->is_on() || std::ranges::any_of(options_.pruning, compensates))) {
    options_.freeze_batch_norm = {.step = 0};
  } else if (sampler_->samples_per_call() == 1) {
    options_.freeze_batch_norm = {.step = 0};
    Warn(
        "each call of the model has one sample, so batch normalization keeps its running "
        "statistics");
  }
}

absl::Status Training::PrepareVariables(const Checkpoint& saved) {
  variables_ = TakeVariables(graph_);
  OCTET_RETURN_IF_ERROR(variables_.Freeze(options_.frozen));
  for (Variable& variable : variables_) {
    OCTET_REQUIRE(IsFinite(variable.value), "the weight '", variable.name,
                  "' is not finite; export the model again");
    if (variable.role == Variable::kWeight &&
        IsPruned(std::as_const(variable.value).values<float>()))
      variable.mask = Cast(variable.value, DType::kBool);
  }
  ChooseStatistics();
  OCTET_ASSIGN_OR_RETURN(pruner_, Pruner::Create(options_.pruning, clock_, graph_, variables_));
  OCTET_RETURN_IF_ERROR(PruneAtStart(saved));
  if (options_.qat.method != QatMethod::kNone) {
    OCTET_ASSIGN_OR_RETURN(
        qat_, Qat::Create(graph_, variables_, *sampler_->Spread(kCalibrationSamples), options_));
  }
  // Weights that compensation has fitted to the given model's outputs are nearly right.
  const bool relearns =
      !options_.pruning.empty() && !(report_.loss == Loss::kDistill && HasFinalSparsity());
  const int bits = qat_ ? qat_->least_bits() : 8;
  if (PolishesCalibration(options_) && options_.pruning.empty() && !UsesBatchStatistics() &&
      !HasFirstDefaults()) {
    optimizer_.emplace(options_.optimizer, std::ldexp(kPolishingRate, 4 - std::max(bits, 4)),
                       variables_, kRoundingShare);
  } else {
    optimizer_.emplace(
        options_.optimizer,
        RelativeRate(bits, relearns, UsesBatchStatistics(), qat_ && report_.loss != Loss::kDistill),
        variables_);
  }
  for (Variable& variable : variables_) {
    if (options_.ema_decay > 0 && variable.role != Variable::kDerived)
      variable.average = Clone(variable.value);
  }
  return absl::OkStatus();
}

absl::Status Training::Begin(const Checkpoint& saved) {
  OCTET_RETURN_IF_ERROR(WithContext(best_.Restore(saved, variables_), options_.resume));
  if (callbacks_.validate && HasFinalSparsity() && best_.empty()) {
    OCTET_ASSIGN_OR_RETURN(const Metrics metrics, Validate());
    if (options_.prune_only) report_.kept_metrics = metrics;
  }
  if (saved.empty()) return absl::OkStatus();
  OCTET_RETURN_IF_ERROR(WithContext(Restore(saved), options_.resume));
  // The earlier run may have been stopped while it validated.
  if (AwaitsValidation()) {
    OCTET_ASSIGN_OR_RETURN(report_.epochs.back().metrics, Validate());
  }
  if (done()) ReturnToBest();
  return absl::OkStatus();
}

}  // namespace octet::internal
