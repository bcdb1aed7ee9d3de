#include "toolkit/api/training_check.h"

#include "absl/strings/str_format.h"
#include "engine/api/boundary.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/evaluate/evaluate.h"
#include "toolkit/evaluate/verdict.h"

namespace octet::internal {
namespace {

constexpr int64_t kTrainingSamples = 32;
constexpr double kTimingSeconds = 0.3;

void AddWarnings(const TrainOptions& options, TrainReport& report) {
  const ModelCheck& check = report.check;
  const OutputError* worst = WorstOutput(check);
  if (check.verdict == Verdict::kInaccurate && worst != nullptr) {
    report.warnings.push_back(
        absl::StrFormat("the written model is far from the given one: output '%s' has an SQNR of "
                        "only %.1f dB; score it on "
                        "labelled --eval-data, and if it has lost too much, compress it less or "
                        "give it more samples and epochs",
                        worst->name, worst->sqnr_db));
  }
  const bool should_gain = report.removed_mac_share || options.qat.method != QatMethod::kNone;
  if (should_gain && check.speedup < kLeastUsefulSpeedup) {
    report.warnings.push_back(
        absl::StrFormat("the written model is no faster on this CPU (speed-up %.2fx); `octet bench "
                        "--profile` shows where the time goes",
                        check.speedup));
  }
}

}  // namespace

absl::Status CheckTrained(const std::string& model_path, const Data& data,
                          const std::string& output_path, const TrainOptions& options,
                          TrainReport& report) {
  const ValidationOptions& validation = options.validation;
  const bool has_own_data = HasSamples(validation.data);
  Data samples = has_own_data ? validation.data : data;
  EvaluateOptions scoring{.metrics = {"sqnr_db"},
                          .timing_seconds = kTimingSeconds,
                          .threads = options.threads,
                          .progress = options.progress,
                          .backend = options.backend};
  if (has_own_data) {
    if (!IsGiven(samples.preprocessing)) samples.preprocessing = data.preprocessing;
    if (samples.classes.empty()) samples.classes = data.classes;
    scoring.metrics = validation.metrics;
    scoring.model_as_labels = validation.model_as_labels;
    scoring.output = options.output;
    scoring.detection = validation.detection;
    scoring.end_token = validation.end_token;
  } else {
    samples.batch = 0;
    if (samples.samples == 0 || samples.samples > kTrainingSamples)
      samples.samples = kTrainingSamples;
  }
  const auto evaluate = [&] {
    return EvaluateWritten(model_path, output_path, samples, scoring, data);
  };
  Result<Evaluation> evaluation = AtBoundary(evaluate);
  // The labels may name classes that only the written model knows.
  if (!evaluation && has_own_data && evaluation.error().code == ErrorCode::kInvalidInput) {
    scoring.metrics = {"sqnr_db"};
    evaluation = AtBoundary(evaluate);
  }
  if (!evaluation) {
    if (evaluation.error().code == ErrorCode::kCancelled) return ToStatus(evaluation.error());
    report.warnings.push_back("the model is written, but its error and speed are unchecked: " +
                              evaluation.error().message);
    return absl::OkStatus();
  }
  const bool unseen = HasUnseenSamples(validation.data, evaluation->samples, data, report.samples);
  report.check = MakeCheck(*std::move(evaluation),
                           unseen ? CheckedOn::kUnseenSamples : CheckedOn::kCalibrationSamples,
                           DataName(samples));
  // Learning from labels is meant to move the model, so its distance is no verdict.
  if (report.loss != Loss::kDistill && !options.prune_only)
    report.check.verdict = Verdict::kUnchecked;
  AddWarnings(options, report);
  return absl::OkStatus();
}

}  // namespace octet::internal
