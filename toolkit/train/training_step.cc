// The forward pass, the backward pass and the update of one step.
#include <algorithm>
#include <cmath>

#include "toolkit/train/training.h"

namespace octet::internal {

bool Training::UsesBatchStatistics() const {
  return !clock_.HasReached(options_.freeze_batch_norm) &&
         std::ranges::count(variables_, Variable::kStatistic, &Variable::role) > 0;
}

absl::StatusOr<StepResult> Training::RunCalls(std::span<const StepCall> calls, bool fake_quantize,
                                              StepProgram::Options options) {
  if (fake_quantize) OCTET_RETURN_IF_ERROR(qat_->RoundBiases());
  StepResult result;
  for (const StepCall& call : calls) {
    const Batch& batch = call.batch;
    options.part = options.batch_statistics ? call.kind() : BatchPart::kWhole;
    if (program_ == nullptr || program_quantizes_ != fake_quantize ||
        !program_->Serves(batch, options)) {
      program_.reset();
      OCTET_ASSIGN_OR_RETURN(
          program_, StepProgram::Create(fake_quantize ? qat_->FakeQuantized() : graph_, variables_,
                                        *objective_, batch, options));
      program_quantizes_ = fake_quantize;
    }
    OCTET_ASSIGN_OR_RETURN(
        const std::vector<Tensor> targets,
        WithContext(objective_->Targets(program_->scored_types(), batch, call.share),
                    batch.source));
    const RunOptions run{.on_tap = [&](const Tap& tap) {
      return call.part > 0 ? qat_->Measure(tap) : absl::OkStatus();
    }};
    OCTET_ASSIGN_OR_RETURN(
        StepProgram::Outcome outcome,
        WithContext(program_->Run(batch, targets, {result.has_gradients, call.part}, run),
                    batch.source));
    if (call.part == 0) continue;
    result.has_gradients = true;
    result.loss += outcome.loss;
    const auto [correct, labels] = objective_->CountCorrect(outcome.scores, batch);
    result.correct += correct;
    result.labels += labels;
    if (call.is_first_part) result.moments[call.whole] = std::move(outcome.moments);
  }
  if (!options.taps.empty()) OCTET_RETURN_IF_ERROR(qat_->MergeMeasured());
  return result;
}

absl::StatusOr<float> Training::Learn() {
  const bool learns = options_.qat.calibrate_steps == 0;
  StepProgram::Options options{.backward = learns,
                               .batch_statistics = learns && UsesBatchStatistics(),
                               .threads = options_.threads,
                               .prefer_onednn = options_.backend == Backend::kOneDnn};
  OCTET_ASSIGN_OR_RETURN(const std::vector<StepCall> calls,
                         ReadStep(*sampler_, clock_.step, *objective_, options.batch_statistics,
                                  [this](Batch call, int64_t index) {
                                    // Unused labels, such as boxes, would keep samples from joining
                                    // one call.
                                    if (report_.loss == Loss::kDistill) call.labels = {};
                                    return augmenter_->Apply(std::move(call), clock_.epoch(),
                                                             index);
                                  }));
  if (qat_) qat_->BeforeStep(clock_);
  if (qat_ && qat_->NeedsFirstBatch(clock_)) {
    OCTET_RETURN_IF_ERROR(RunCalls(calls, /*fake_quantize=*/false,
                                   {false, options.batch_statistics, qat_->MeasuredValues(),
                                    options.threads, options.prefer_onednn})
                              .status());
    OCTET_RETURN_IF_ERROR(qat_->StartFromMeasured());
  }
  if (qat_ && qat_->IsObserving(clock_)) options.taps = qat_->MeasuredValues();
  OCTET_ASSIGN_OR_RETURN(StepResult result,
                         RunCalls(calls, qat_ && clock_.HasReached(options_.qat.start), options));
  OCTET_ASSIGN_OR_RETURN(report_.bytes_summed_per_step, SumOverRanks(result, variables_));
  OCTET_RETURN_IF_ERROR(CheckFinite(result.loss));
  if (learns) OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kAfterBackward));

  optimizer_->Step(clock_, variables_);
  for (Variable& variable : variables_) variable.ApplyMask();
  for (const auto& [whole, of_call] : result.moments) {
    for (const BatchMoments& moments : of_call) moments.Apply();
  }
  hits_.data<double>()[0] += result.correct;
  hits_.data<double>()[1] += result.labels;
  if (qat_) OCTET_RETURN_IF_ERROR(qat_->AfterStep(clock_));
  if (options_.ema_decay > 0) UpdateAverages(variables_, options_.ema_decay);
  return result.loss;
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

}  // namespace octet::internal
