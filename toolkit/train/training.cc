#include "toolkit/train/training.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "graph/base/cpu.h"
#include "kernels/parallel.h"
#include "quant/algorithms/pruned.h"
#include "toolkit/train/gradients/differentiate.h"
#include "toolkit/train/options.h"

namespace octet::internal {
namespace {

constexpr int64_t kDefaultSteps = 1000;
constexpr int64_t kMostDefaultEpochs = 30;
constexpr int64_t kCalibrationSamples = 128;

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

absl::StatusOr<std::unique_ptr<Training>> Training::Create(Graph graph, const Dataset& data,
                                                           int64_t batch,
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
  std::optional<Checkpoint> saved;
  if (!options.resume.empty()) {
    OCTET_ASSIGN_OR_RETURN(saved, ReadCheckpoint(options.resume));
  }
  OCTET_ASSIGN_OR_RETURN(
      run->sampler_, Sampler::Create(data, graph.inputs, {batch, options.shuffle, options.seed}));
  run->SetClock();
  OCTET_ASSIGN_OR_RETURN(run->objective_,
                         Objective::Create(graph, run->sampler_->first(), run->options_));
  run->report_.loss = run->objective_->kind();
  run->graph_ = std::move(graph);
  OCTET_RETURN_IF_ERROR(run->PrepareVariables());
  OCTET_RETURN_IF_ERROR(run->Identify(data, options));
  OCTET_RETURN_IF_ERROR(run->Begin(saved));
  return run;
}

absl::Status Training::Begin(const std::optional<Checkpoint>& saved) {
  if (saved) {
    OCTET_RETURN_IF_ERROR(WithContext(CheckIsSameRun(*saved), options_.resume));
    OCTET_RETURN_IF_ERROR(WithContext(best_.Restore(*saved, variables_), options_.resume));
  }
  if (callbacks_.validate && options_.pruning.empty() && best_.empty())
    OCTET_RETURN_IF_ERROR(Validate().status());
  if (!saved) return absl::OkStatus();
  OCTET_RETURN_IF_ERROR(WithContext(Restore(*saved), options_.resume));
  // The earlier run may have been stopped while it validated.
  if (AwaitsValidation()) {
    OCTET_ASSIGN_OR_RETURN(report_.epochs.back().metrics, Validate());
  }
  if (done()) ReturnToBest();
  return absl::OkStatus();
}

void Training::ReturnToBest() {
  report_.kept_epoch = std::ssize(report_.epochs);
  if (!report_.epochs.empty()) report_.kept_metrics = report_.epochs.back().metrics;
  if (best_.empty()) return;
  best_.CopyTo(variables_, exported());
  report_.kept_epoch = best_.epoch();
  report_.kept_metrics = best_.metrics();
  if (best_.epoch() > 0) return;
  Warn(absl::StrCat("training made the validation score worse, so the result is ",
                    qat_ ? "the calibrated model that it started from" : "the given model",
                    "; try a lower --lr or more samples"));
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
  report_ = {.samples = sampler_->sample_count(),
             .batch = sampler_->batch(),
             .total_steps = clock_.total_steps,
             .steps_per_epoch = clock_.steps_per_epoch};
}

absl::Status Training::PrepareVariables() {
  variables_ = TakeVariables(graph_);
  OCTET_ASSIGN_OR_RETURN(const std::vector<Variable*> frozen, variables_.Match(options_.frozen));
  for (Variable* variable : frozen) variable->learned = false;
  for (Variable& variable : variables_) {
    OCTET_REQUIRE(IsFinite(variable.value), "the weight '", variable.name,
                  "' is not finite; export the model again");
    if (variable.role == Variable::kWeight &&
        IsPruned(std::as_const(variable.value).values<float>()))
      variable.mask = Cast(variable.value, DType::kBool);
  }
  const bool has_norms = std::ranges::count(variables_, Variable::kStatistic, &Variable::role) > 0;
  if (has_norms && sampler_->samples_per_call() == 1 &&
      !clock_.HasReached(options_.freeze_batch_norm)) {
    options_.freeze_batch_norm = {.step = 0};
    report_.warnings.emplace_back(
        "each call of the model has one sample, so batch normalization keeps its running "
        "statistics");
  }
  OCTET_ASSIGN_OR_RETURN(pruner_, Pruner::Create(options_.pruning, clock_, variables_));
  if (options_.qat.method != QatMethod::kNone) {
    OCTET_ASSIGN_OR_RETURN(
        qat_, Qat::Create(graph_, variables_, *sampler_->Spread(kCalibrationSamples), options_));
  }
  const double rate = RelativeRate(qat_ ? qat_->least_bits() : 8, !options_.pruning.empty(),
                                   has_norms && !clock_.HasReached(options_.freeze_batch_norm),
                                   qat_ && report_.loss != Loss::kDistill);
  optimizer_.emplace(options_.optimizer, rate, variables_);
  for (Variable& variable : variables_) {
    if (options_.ema_decay > 0 && variable.role != Variable::kDerived)
      variable.average = Clone(variable.value);
  }
  return absl::OkStatus();
}

absl::Status Training::Notify(TrainEvent event) const {
  return callbacks_.notify ? callbacks_.notify(event) : absl::OkStatus();
}

absl::Status Training::Step() {
  OCTET_REQUIRE(!done(), "all ", clock_.total_steps, " steps have been taken");
  const ThreadScope threads(options_.threads);
  if (!std::exchange(begun_, true)) OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kBeforeTraining));
  if (clock_.at_epoch_start()) OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kBeforeEpoch));
  pruner_->Update(clock_);
  OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kBeforeStep));
  OCTET_ASSIGN_OR_RETURN(const std::vector<Batch> calls, sampler_->Read(clock_.step));
  OCTET_ASSIGN_OR_RETURN(const float loss, Learn(calls));
  report_.losses.push_back(loss);
  const std::string stage = absl::StrFormat("epoch %d, loss %.4g", clock_.epoch() + 1, loss);
  ++clock_.step;
  OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kAfterStep));

  const bool ends_epoch = clock_.at_epoch_start() || done();
  if (ends_epoch) OCTET_RETURN_IF_ERROR(FinishEpoch());
  const bool cancelled =
      options_.progress && !options_.progress(stage, clock_.step, clock_.total_steps);
  if (ends_epoch || cancelled ||
      (options_.checkpoint_steps > 0 && clock_.step % options_.checkpoint_steps == 0))
    OCTET_RETURN_IF_ERROR(SaveCheckpoint());
  if (ends_epoch) OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kAfterEpoch));
  if (cancelled) return absl::CancelledError("cancelled");
  if (!done()) return absl::OkStatus();
  program_.reset();
  ReturnToBest();
  return Notify(TrainEvent::kAfterTraining);
}

absl::StatusOr<std::vector<StepProgram::Outcome>> Training::RunCalls(
    std::span<const Batch> calls, bool fake_quantize, const StepProgram::Options& options) {
  double samples = 0;
  for (const Batch& call : calls) samples += static_cast<double>(call.samples);
  const RunOptions run{.on_tap = [this](const Tap& tap) { return qat_->Measure(tap); }};
  std::vector<StepProgram::Outcome> outcomes;
  for (const Batch& call : calls) {
    if (program_ == nullptr || program_quantizes_ != fake_quantize ||
        !program_->Serves(call, options)) {
      program_.reset();
      OCTET_ASSIGN_OR_RETURN(
          program_, StepProgram::Create(fake_quantize ? qat_->FakeQuantized() : graph_, variables_,
                                        *objective_, call, options));
      program_quantizes_ = fake_quantize;
    }
    OCTET_ASSIGN_OR_RETURN(
        StepProgram::Outcome outcome,
        WithContext(program_->Run(call, static_cast<double>(call.samples) / samples,
                                  !outcomes.empty(), run),
                    call.source));
    outcomes.push_back(std::move(outcome));
  }
  return outcomes;
}

absl::StatusOr<float> Training::Learn(std::span<const Batch> calls) {
  const bool learns = options_.qat.calibrate_steps == 0;
  StepProgram::Options options{
      .backward = learns,
      .batch_statistics = learns && !clock_.HasReached(options_.freeze_batch_norm),
      .threads = options_.threads,
      .prefer_onednn = options_.backend == Backend::kOneDnn};
  if (qat_) qat_->BeforeStep(clock_);
  if (qat_ && qat_->NeedsFirstBatch(clock_)) {
    OCTET_RETURN_IF_ERROR(RunCalls(calls, /*fake_quantize=*/false,
                                   {false, options.batch_statistics, qat_->MeasuredValues(),
                                    options.threads, options.prefer_onednn})
                              .status());
    OCTET_RETURN_IF_ERROR(qat_->StartFromMeasured());
  }
  if (qat_ && qat_->IsObserving(clock_)) options.taps = qat_->MeasuredValues();
  OCTET_ASSIGN_OR_RETURN(const auto outcomes,
                         RunCalls(calls, qat_ && clock_.HasReached(options_.qat.start), options));
  float loss = 0;
  for (const StepProgram::Outcome& outcome : outcomes) loss += outcome.loss;
  OCTET_RETURN_IF_ERROR(CheckFinite(loss));
  if (learns) OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kAfterBackward));

  optimizer_->Step(clock_, variables_);
  for (Variable& variable : variables_) variable.ApplyMask();
  for (size_t i = 0; i < calls.size(); ++i) {
    for (const BatchMoments& moments : outcomes[i].moments) moments.Apply();
    const auto [correct, all] = objective_->CountCorrect(outcomes[i].scores, calls[i]);
    hits_.data<double>()[0] += correct;
    hits_.data<double>()[1] += all;
  }
  if (qat_) OCTET_RETURN_IF_ERROR(qat_->AfterStep(clock_));
  if (options_.ema_decay > 0) UpdateAverages(variables_, options_.ema_decay);
  return loss;
}

absl::Status Training::CheckFinite(float loss) const {
  const auto is_sound = [](const Variable& variable) { return IsFinite(variable.gradient); };
  if (std::isfinite(loss) && std::ranges::all_of(variables_, is_sound)) return absl::OkStatus();
  return Invalid(
      "training stopped at step ", clock_.step, " because ",
      std::isfinite(loss) ? "a gradient is not finite"
                          : absl::StrCat("the loss is ", std::isnan(loss) ? "NaN" : "infinite"),
      "; lower the learning rate, or look for such values in the data",
      options_.checkpoint.empty() ? ""
                                  : absl::StrCat(". ", options_.checkpoint, " is left as it was"));
}

absl::Status Training::FinishEpoch() {
  const int64_t finished = CeilDiv(clock_.step, clock_.steps_per_epoch);
  report_.epochs.resize(finished);
  const std::span<const float> losses =
      std::span(report_.losses).subspan((finished - 1) * clock_.steps_per_epoch);
  report_.epochs.back() = {.loss = std::accumulate(losses.begin(), losses.end(), 0.0) /
                                   static_cast<double>(losses.size())};
  const std::span<double> hits = hits_.values<double>();
  if (hits[1] > 0) report_.epochs.back().accuracy = hits[0] / hits[1];
  if (clock_.at_epoch_start()) std::ranges::fill(hits, 0);
  if (!AwaitsValidation()) return absl::OkStatus();

  // A validation that fails or is cancelled must not cost the epoch.
  OCTET_RETURN_IF_ERROR(SaveCheckpoint());
  OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kBeforeValidation));
  OCTET_ASSIGN_OR_RETURN(report_.epochs.back().metrics, Validate());
  return Notify(TrainEvent::kAfterValidation);
}

bool Training::AwaitsValidation() const {
  return callbacks_.validate && !report_.epochs.empty() && report_.epochs.back().metrics.empty() &&
         (done() || (clock_.at_epoch_start() &&
                     IsValidationDue(options_.validation, std::ssize(report_.epochs))));
}

absl::StatusOr<Metrics> Training::Validate() {
  Metrics all;
  Validation of_export;
  const bool averaged = options_.ema_decay > 0;
  for (const Snapshot snapshot : {Snapshot::kLatest, Snapshot::kAverage}) {
    for (const bool quantized : {true, false}) {
      if ((snapshot == Snapshot::kAverage && !averaged) || (quantized && !qat_)) continue;
      OCTET_ASSIGN_OR_RETURN(Graph model, Export(snapshot, quantized));
      OCTET_ASSIGN_OR_RETURN(const Validation validation, callbacks_.validate(std::move(model)));
      if (snapshot == exported() && quantized == (qat_ != nullptr)) of_export = validation;
      std::string prefix;
      if (averaged) prefix = snapshot == Snapshot::kAverage ? "ema." : "default.";
      if (qat_) prefix += quantized ? "qat." : "original.";
      for (const auto& [name, value] : validation.metrics) all[prefix + name] = value;
    }
  }
  // Pruning is meant to cost accuracy, and learning from labels to move away from the start.
  const bool may_get_worse = !options_.pruning.empty() || (of_export.is_distance_from_start &&
                                                           !qat_ && report_.loss != Loss::kDistill);
  if (!of_export.leading.empty() && !may_get_worse) {
    const double score = of_export.metrics.at(of_export.leading);
    best_.Offer(of_export.higher_is_better ? score : -score, std::ssize(report_.epochs), all,
                variables_, exported());
  }
  return all;
}

absl::StatusOr<Graph> Training::Export(Snapshot snapshot, bool quantized) const {
  for (const Variable& variable : variables_) {
    OCTET_REQUIRE(IsFinite(ValueOf(variable, snapshot)), "the weight '", variable.name,
                  "' is no longer finite; lower the learning rate");
  }
  const ThreadScope threads(options_.threads);
  return quantized ? qat_->Export(snapshot) : WithVariables(graph_, variables_, snapshot);
}

absl::StatusOr<Graph> Training::Export() const { return Export(exported(), qat_ != nullptr); }

}  // namespace octet::internal
