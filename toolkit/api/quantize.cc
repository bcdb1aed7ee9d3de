#include "octet/quantize.h"

#include <algorithm>
#include <utility>

#include "engine/api/boundary.h"
#include "quant/samples/decoder.h"
#include "toolkit/api/approach.h"
#include "toolkit/api/file_job.h"
#include "toolkit/api/ranks.h"
#include "toolkit/api/report.h"
#include "toolkit/evaluate/evaluate.h"
#include "toolkit/evaluate/verdict.h"
#include "toolkit/quantize/quantizer.h"
#include "toolkit/quantize/stopwatch.h"
#include "toolkit/recipe/record.h"
#include "toolkit/recipe/rules.h"
#include "toolkit/recipe/yaml.h"

namespace octet {
namespace internal {
namespace {

// Call the steps in their order.
class QuantizeRun {
 public:
  QuantizeRun(const Data& data, QuantizeOptions options, const CheckOptions& check)
      : data_(DataToCalibrate(data, options)),
        options_(std::move(options)),
        eval_data_(check.data),
        evaluation_(check.evaluation) {
    evaluation_.threads = options_.threads;
    evaluation_.backend = options_.backend;
    evaluation_.progress = options_.progress;
  }

  // Faults in the paths and the data show before the work, and before any file is replaced.
  absl::Status WriteModel(const std::string& model_path, const std::string& output_path);
  // Runs both models. A failure to do so is only a warning.
  absl::Status CheckModel();
  // If the options ask for one. It takes less time than the steps before.
  absl::Status WriteReport();

  CheckedModel result() const { return {report_, check_}; }

 private:
  absl::Status OpenEvalData(const Graph& graph);
  absl::StatusOr<std::string> Blame();

  const Stopwatch watch_;
  const Data data_;
  const QuantizeOptions options_;
  const Data eval_data_;
  EvaluateOptions evaluation_;
  FileJob job_;
  OpenedData opened_;
  std::unique_ptr<ModelQuantizer> quantizer_;
  QuantizeReport report_;
  Data check_data_;
  ModelCheck check_;
  bool is_decoder_ = false;
  double working_seconds_ = 0;
};

absl::Status QuantizeRun::OpenEvalData(const Graph& graph) {
  if (!HasSamples(eval_data_)) return absl::OkStatus();
  Data first_sample = eval_data_;
  first_sample.samples = 1;
  OCTET_RETURN_IF_ERROR(job_.Open(first_sample, graph).status());
  // A decoder's own metrics suit any data that it takes, and a trial would hold its weights thrice.
  if (is_decoder_ && evaluation_.metrics.empty() && evaluation_.output.empty())
    return absl::OkStatus();
  return EvaluateFiles({job_.model_path(), job_.model_path()}, first_sample, evaluation_, data_)
      .status();
}

absl::Status QuantizeRun::WriteModel(const std::string& model_path,
                                     const std::string& output_path) {
  QuantizeOptions options = options_;
  std::vector<std::string> warnings;
  OCTET_RETURN_IF_ERROR(CheckNeedsNoTraining(options, warnings));
  OCTET_RETURN_IF_ERROR(CheckQuantizing(options));
  OCTET_RETURN_IF_ERROR(RequireSameQuantizing(options));
  OCTET_RETURN_IF_ERROR(job_.Start({model_path,
                                    InputPaths(model_path, data_, options),
                                    {options.save_statistics, options.report_path}}));
  OCTET_RETURN_IF_ERROR(job_.PlanModel(output_path));
  OCTET_ASSIGN_OR_RETURN(Graph graph, job_.Load());
  is_decoder_ = IsDecoder(graph);
  OCTET_RETURN_IF_ERROR(ExpandRecipeRules(model_path, graph, options, warnings));
  if (HasSamples(data_)) {
    OCTET_ASSIGN_OR_RETURN(opened_, job_.Open(data_, graph));
  }
  OCTET_RETURN_IF_ERROR(OpenEvalData(graph));
  quantizer_ = ModelQuantizer::For(std::move(options));
  OCTET_ASSIGN_OR_RETURN(
      QuantizedModel model,
      WithContext(quantizer_->Quantize(std::move(graph), opened_.dataset.get()), model_path));
  job_.Record(opened_);
  job_.Record(kRecipeKey,
              ToYaml(RecordRecipe(options_, data_, opened_, quantizer_->calibration())));
  OCTET_RETURN_IF_ERROR(job_.Write(std::move(model.graph)));
  report_ = std::move(model.report);
  warnings.insert(warnings.end(), opened_.notes.begin(), opened_.notes.end());
  report_.warnings.insert(report_.warnings.begin(), warnings.begin(), warnings.end());
  return absl::OkStatus();
}

absl::Status QuantizeRun::CheckModel() {
  constexpr double kTimingSeconds = 0.3;
  EvaluateOptions options = evaluation_;
  options.timing_seconds = kTimingSeconds;
  const int64_t seen = opened_.dataset ? opened_.dataset->sample_count() : 0;
  check_data_ = eval_data_;
  if (!HasSamples(eval_data_)) {
    options.metrics = {"sqnr_db"};
    if (is_decoder_) options.metrics = {"kl", "agreement"};
    check_data_ = data_;
    check_data_.samples = std::min(quantizer_->SamplesToCheck(report_),
                                   data_.samples > 0 ? data_.samples : INT64_MAX);
  }
  Result<Evaluation> evaluation = AtBoundary([&] {
    return EvaluateWritten(job_.model_path(), job_.output_path(), check_data_, options, data_);
  });
  working_seconds_ = watch_.seconds();
  if (!evaluation) {
    if (evaluation.error().code == ErrorCode::kCancelled) return ToStatus(evaluation.error());
    report_.warnings.push_back("the model is written, but its accuracy and speed are unchecked: " +
                               evaluation.error().message);
    return absl::OkStatus();
  }
  const CheckedOn samples = !HasSamples(check_data_) ? CheckedOn::kRandomInputs
                            : HasUnseenSamples(eval_data_, evaluation->samples, data_, seen)
                                ? CheckedOn::kUnseenSamples
                                : CheckedOn::kCalibrationSamples;
  check_ = MakeCheck(*std::move(evaluation), samples, DataName(check_data_));
  OCTET_ASSIGN_OR_RETURN(const std::string blame, Blame());
  for (std::string& warning : WarningsOf(check_, blame, quantizer_->kind())) {
    if (std::ranges::count(report_.warnings, warning) == 0)
      report_.warnings.push_back(std::move(warning));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> QuantizeRun::Blame() {
  constexpr double kLeastSeconds = 5;
  constexpr double kMostSeconds = 60;
  const Verdict verdict = check_.verdict;
  if (verdict != Verdict::kInaccurate && verdict != Verdict::kLengthsDiffer) return "";
  const double seconds = std::clamp(working_seconds_ / 2, kLeastSeconds, kMostSeconds);
  OCTET_ASSIGN_OR_RETURN(const Parcel blame,
                         Team::Current().From(0, [&]() -> absl::StatusOr<Parcel> {
                           OCTET_ASSIGN_OR_RETURN(const std::string text,
                                                  quantizer_->Blame(verdict, check_data_, seconds));
                           return Parcel{TextTensor(text)};
                         }));
  return TextOf(blame[0]);
}

absl::Status QuantizeRun::WriteReport() {
  if (options_.report_path.empty()) return absl::OkStatus();
  // The rest of the time is for the profiles and the page.
  constexpr double kShareForLayers = 0.5;
  constexpr double kMostSeconds = 60;
  if (check_.samples != CheckedOn::kRandomInputs) {
    OCTET_RETURN_IF_ERROR(quantizer_->MeasureLayers(
        check_data_, std::min(kShareForLayers * working_seconds_, kMostSeconds)));
  }
  return internal::WriteReport(options_.report_path, {.job = job_,
                                                      .calibration = quantizer_->calibration(),
                                                      .layers = report_,
                                                      .check = check_,
                                                      .data = opened_.dataset.get(),
                                                      .threads = options_.threads,
                                                      .backend = options_.backend,
                                                      .working_seconds = working_seconds_});
}

}  // namespace
}  // namespace internal

Result<QuantizeReport> Quantize(const std::string& model_path, const Data& data,
                                const std::string& output_path, const QuantizeOptions& options) {
  QuantizeOptions own = options;
  return internal::ResultOfTeam(
      own.distributed, own.threads, [&]() -> absl::StatusOr<QuantizeReport> {
        internal::QuantizeRun run(data, own, {});
        OCTET_RETURN_IF_ERROR(run.WriteModel(model_path, output_path));
        if (!options.report_path.empty()) OCTET_RETURN_IF_ERROR(run.CheckModel());
        OCTET_RETURN_IF_ERROR(
            internal::Team::Current().OnLeader([&] { return run.WriteReport(); }));
        return run.result().report;
      });
}

Result<CheckedModel> QuantizeAndCheck(
    const std::string& model_path, const Data& data, const std::string& output_path,
    const QuantizeOptions& options, const CheckOptions& check,
    const std::function<void(const CheckedModel&)>& before_report) {
  QuantizeOptions own = options;
  return internal::ResultOfTeam(
      own.distributed, own.threads, [&]() -> absl::StatusOr<CheckedModel> {
        internal::QuantizeRun run(data, own, check);
        OCTET_RETURN_IF_ERROR(run.WriteModel(model_path, output_path));
        OCTET_RETURN_IF_ERROR(run.CheckModel());
        if (before_report) before_report(run.result());
        OCTET_RETURN_IF_ERROR(
            internal::Team::Current().OnLeader([&] { return run.WriteReport(); }));
        return run.result();
      });
}

}  // namespace octet
