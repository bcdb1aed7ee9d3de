#include "toolkit/train/training.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "kernels/parallel.h"
#include "quant/team/team.h"

namespace octet::internal {

void Training::ReturnToBest() {
  report_.kept_epoch = std::ssize(report_.epochs);
  if (!report_.epochs.empty()) report_.kept_metrics = report_.epochs.back().metrics;
  if (best_.empty()) return;
  best_.CopyTo(variables_, exported());
  report_.kept_epoch = best_.epoch();
  report_.kept_metrics = best_.metrics();
  if (best_.epoch() > 0) return;
  Warn(absl::StrCat("training made the validation score worse, so the result is ",
                    qat_                       ? "the calibrated model that it started from"
                    : options_.pruning.empty() ? "the given model"
                                               : "the pruned model that it started from",
                    "; try a lower --lr or more samples"));
}

absl::Status Training::Prune() {
  return pruner_->Update(clock_, *PruningData(), {options_.threads, options_.progress});
}

absl::Status Training::Notify(TrainEvent event) const {
  return callbacks_.notify ? callbacks_.notify(event) : absl::OkStatus();
}

absl::Status Training::Step() {
  OCTET_REQUIRE(!done(), "all ", clock_.total_steps, " steps have been taken");
  const ThreadScope threads(options_.threads);
  if (!std::exchange(begun_, true)) OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kBeforeTraining));
  if (clock_.at_epoch_start()) OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kBeforeEpoch));
  OCTET_RETURN_IF_ERROR(Prune());
  OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kBeforeStep));
  OCTET_ASSIGN_OR_RETURN(const float loss, Learn());
  report_.losses.push_back(loss);
  const std::string stage = absl::StrFormat("epoch %d, loss %.4g", clock_.epoch() + 1, loss);
  ++clock_.step;
  OCTET_RETURN_IF_ERROR(Notify(TrainEvent::kAfterStep));

  const bool ends_epoch = clock_.at_epoch_start() || done();
  if (ends_epoch) OCTET_RETURN_IF_ERROR(FinishEpoch());
  OCTET_ASSIGN_OR_RETURN(
      const bool cancelled,
      Team::Current().Any(options_.progress &&
                          !options_.progress(stage, clock_.step, clock_.total_steps)));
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
  // More sparsity is meant to cost accuracy, and learning from labels to move away from the start.
  const bool may_get_worse = !HasFinalSparsity() || (of_export.is_distance_from_start && !qat_ &&
                                                     report_.loss != Loss::kDistill);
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
