#include "octet/tune.h"

#include <cmath>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "engine/api/boundary.h"
#include "toolkit/api/ranks.h"
#include "toolkit/api/report.h"
#include "toolkit/data/sources/open.h"
#include "toolkit/evaluate/evaluate.h"
#include "toolkit/evaluate/settle_labels.h"
#include "toolkit/evaluate/verdict.h"
#include "toolkit/quantize/quantizer.h"
#include "toolkit/recipe/record.h"
#include "toolkit/recipe/rules.h"
#include "toolkit/recipe/yaml.h"
#include "toolkit/tune/budget.h"
#include "toolkit/tune/identity.h"
#include "toolkit/tune/strategies.h"

namespace octet {
namespace internal {
namespace {

constexpr double kMostTimingSeconds = 0.4;
constexpr int64_t kJudgeSamples = 16;
constexpr uint64_t kFloatScoreKey = 0;
constexpr uint64_t kCircumstancesKey = 1;
// Of a time budget, calibration at full effort may take this share.
constexpr double kCalibrationShare = 0.4;

absl::Status CheckTuneOptions(const TuneOptions& options) {
  OCTET_REQUIRE(std::isfinite(options.max_drop), "the largest drop must be a number");
  OCTET_REQUIRE(options.budget_seconds >= 0, "the time budget must not be negative");
  OCTET_REQUIRE(options.max_trials > 0, "tuning needs at least one trial");
  return CheckQuantizing(options.quantize);
}

class TuningRun : public Keeper {
 public:
  TuningRun(const std::string& model_path, const Data& data, const std::string& output_path,
            const TuneOptions& options)
      : model_path_(model_path),
        data_(data),
        output_path_(output_path),
        options_(options),
        callers_rules_(options.quantize.rules),
        budget_(options.budget_seconds, options.quantize.progress) {
    options_.quantize.progress = budget_.Progress();
  }

  absl::StatusOr<TuneReport> Run() {
    OCTET_RETURN_IF_ERROR(Open());
    absl::Status ended = team_.Together([&] { return Search(); });
    OCTET_ASSIGN_OR_RETURN(const bool out_of_time, budget_.Ended(ended));
    if (!ended.ok() && !out_of_time && !absl::IsOutOfRange(ended)) return ended;
    if (!kept_) {
      OCTET_REQUIRE(!had_output_, output_path_,
                    ": is left as it was, since the time budget ended before a model was scored; "
                    "raise the budget, or use fewer samples");
      OCTET_REQUIRE(last_, model_path_,
                    ": the time budget ended before calibration; raise it, or use fewer samples");
      OCTET_RETURN_IF_ERROR(Keep(last_->plan));
    }
    if (ended.ok()) journal_.Remove();
    AddWarnings(ended);
    return report_;
  }

  absl::Status WritePage() const {
    if (options_.quantize.report_path.empty()) return absl::OkStatus();
    const double seconds = budget_.elapsed();
    Data some = eval_data();
    some.samples = std::min(SamplesToCheck(report_.model), eval_.dataset->sample_count());
    OCTET_ASSIGN_OR_RETURN(
        Evaluation evaluation,
        EvaluateFiles({model_path_, output_path_}, some,
                      {.metrics = {"sqnr_db"},
                       .timing_seconds = std::min(kMostTimingSeconds, seconds / 10),
                       .threads = options_.quantize.threads,
                       .backend = options_.quantize.backend}));
    const ModelCheck check = MakeCheck(
        std::move(evaluation),
        ScoresUnseenSamples() ? CheckedOn::kUnseenSamples : CheckedOn::kCalibrationSamples, "");
    return WriteReport(options_.quantize.report_path, {.job = job_,
                                                       .calibration = kept_.get(),
                                                       .layers = report_.model,
                                                       .check = check,
                                                       .data = eval_.dataset.get(),
                                                       .threads = options_.quantize.threads,
                                                       .backend = options_.quantize.backend,
                                                       .working_seconds = seconds,
                                                       .tuning = &report_});
  }

  absl::Status Keep(const QuantPlan& plan) override {
    const double start = budget_.elapsed();
    last_->plan = plan;
    RecordTuning(untuned_, *last_, recipe_);
    job_.Record(kRecipeKey, ToYaml(recipe_));
    OCTET_ASSIGN_OR_RETURN(QuantizedModel model, FinishModel(*last_, options_.quantize));
    OCTET_RETURN_IF_ERROR(job_.Write(std::move(model.graph)));
    report_.model = std::move(model.report);
    kept_ = last_;
    budget_.HoldBack(budget_.elapsed() - start);
    return absl::OkStatus();
  }

  absl::Status CheckTime() override { return budget_.Check(); }

 private:
  struct Source {
    Data data;
    OpenedData opened;
  };

  const Data& eval_data() const {
    return HasSamples(options_.eval_data) ? options_.eval_data : data_;
  }
  bool ScoresUnseenSamples() const {
    const int64_t samples = eval_.dataset->sample_count();
    const int64_t seen = report_.model.samples;
    return options_.evaluate || samples > seen ||
           HasUnseenSamples(options_.eval_data, samples, data_, seen);
  }
  absl::Status Open() {
    OCTET_RETURN_IF_ERROR(CheckTuneOptions(options_));
    OCTET_RETURN_IF_ERROR(CheckNeedsNoTraining(options_.quantize, notes_));
    OCTET_RETURN_IF_ERROR(RequireSameQuantizing(options_.quantize));
    OCTET_RETURN_IF_ERROR(team_.RequireSame(
        "another goal or strategy",
        HashBytes(absl::StrCat(options_.max_drop, " ", options_.absolute, options_.strategy,
                               options_.objective, options_.max_trials, " ", options_.seed))));
    // A recipe's workspace need not exist yet. The next check reports a failure.
    if (std::error_code error; options_.quantize.recipe_rules && team_.leads())
      std::filesystem::create_directories(std::filesystem::path(options_.state_path).parent_path(),
                                          error);
    OCTET_RETURN_IF_ERROR(job_.Start(
        {model_path_,
         InputPaths(model_path_, data_, options_.quantize),
         {options_.state_path, options_.quantize.save_statistics, options_.quantize.report_path}}));
    OCTET_RETURN_IF_ERROR(job_.PlanModel(output_path_));
    std::error_code error;
    OCTET_ASSIGN_OR_RETURN(had_output_, team_.Any(team_.leads() && std::filesystem::is_regular_file(
                                                                       output_path_, error)));
    OCTET_ASSIGN_OR_RETURN(reference_,
                           job_.Load(options_.quantize.threads, options_.quantize.backend));
    const Graph& graph = reference_.graph();
    OCTET_RETURN_IF_ERROR(ExpandRecipeRules(model_path_, graph, options_.quantize, notes_));
    OCTET_REQUIRE(HasSamples(eval_data()),
                  "tuning needs samples to time and judge its candidates; give --data");
    OCTET_ASSIGN_OR_RETURN(eval_, job_.Open(eval_data(), graph));
    if (!options_.evaluate) {
      OCTET_RETURN_IF_ERROR(SettleLabelsAfter(data_, *reference_.session, graph.metadata,
                                              eval_data(), eval_, options_.evaluation));
    }
    OCTET_ASSIGN_OR_RETURN(bench_, Bench::Create(reference_, *eval_.dataset, options_));
    report_.metric = bench_->scorer().metric();
    report_.float_score = report_.goal = NAN;
    OCTET_ASSIGN_OR_RETURN(const uint64_t subject,
                           SubjectOf(reference_, *eval_.dataset, report_.metric, options_));
    OCTET_ASSIGN_OR_RETURN(journal_, Journal::Open(options_.state_path, subject));
    return absl::OkStatus();
  }

  absl::Status Search() {
    std::vector<int64_t> counts = options_.sample_counts;
    if (counts.empty()) counts = {data_.samples};
    for (size_t i = 0; i < counts.size() && !report_.goal_met; ++i) {
      Data data = DataToCalibrate(data_, options_.quantize);
      data.samples = counts[i];
      OpenedData opened;
      if (HasSamples(data)) {
        OCTET_ASSIGN_OR_RETURN(opened, job_.Open(data, reference_.graph()));
      }
      job_.Record(opened);
      const Source& source = sources_.emplace_back(Source{std::move(data), std::move(opened)});
      const Dataset* dataset = source.opened.dataset.get();
      // A float score that is refused should cost no work. Under a budget, a model comes first.
      const bool has_budget = budget_.is_limited();
      if (i == 0 && !has_budget) OCTET_RETURN_IF_ERROR(SetGoal());
      OCTET_RETURN_IF_ERROR(CalibrateInTime(source));
      if (i == 0 && has_budget) OCTET_RETURN_IF_ERROR(SetGoal());
      OCTET_RETURN_IF_ERROR(
          last_->EnsureJudge(dataset != nullptr ? *dataset : *eval_.dataset, kJudgeSamples,
                             {options_.quantize.threads, options_.quantize.progress}));
      Tuner tuner(*last_, *last_->judge, options_, *bench_, *this, journal_, report_);
      OCTET_RETURN_IF_ERROR(RunStrategy(tuner));
    }
    return absl::OkStatus();
  }

  absl::Status CalibrateWith(const Source& source, Effort effort) {
    QuantizeOptions settings = options_.quantize;
    settings.effort = effort;
    // Time may run out on one rank alone, and all must go on with the same calibration.
    absl::StatusOr<Calibration> calibration;
    OCTET_RETURN_IF_ERROR(team_.Together([&] {
      calibration = CalibrateAsAsked(reference_.graph(), source.opened.dataset.get(), settings);
      return WithContext(calibration.status(), model_path_);
    }));
    last_ = std::make_shared<Calibration>(*std::move(calibration));
    untuned_ = {last_->plan, last_->layer_sqnr_db};
    settings.rules = callers_rules_;
    recipe_ = RecordRecipe(settings, source.data, source.opened, last_.get());
    // An unscored model is better than none, but may be worse than any other.
    return report_.best < 0 && !had_output_ ? Keep(last_->plan) : absl::OkStatus();
  }

  // Under a budget, a quick calibration comes first, and stands if the full one takes too long.
  absl::Status CalibrateInTime(const Source& source) {
    const Effort effort = options_.quantize.effort;
    if (!budget_.is_limited() || effort == Effort::kFast) return CalibrateWith(source, effort);
    OCTET_RETURN_IF_ERROR(CalibrateWith(source, Effort::kFast));
    absl::Status status =
        budget_.Within(kCalibrationShare, [&] { return CalibrateWith(source, effort); });
    OCTET_ASSIGN_OR_RETURN(const bool out_of_time, budget_.Ended(status));
    if (!out_of_time) return status;
    options_.quantize.effort = Effort::kFast;
    notes_.emplace_back("the time budget allowed calibration with --effort fast only");
    return absl::OkStatus();
  }

  absl::Status SetGoal() {
    // The float model is scored anew in every run: nothing else shows that a caller's own
    // evaluation has changed.
    OCTET_ASSIGN_OR_RETURN(const double float_score, bench_->scorer().Score(reference_));
    const Journal::Values score = {float_score};
    OCTET_ASSIGN_OR_RETURN(const Journal::Values circumstances,
                           CircumstancesOf(*eval_.dataset, options_));
    OCTET_RETURN_IF_ERROR(
        journal_.StartAnewUnless({{kFloatScoreKey, score}, {kCircumstancesKey, circumstances}}));
    OCTET_REQUIRE(std::isfinite(score[0]), "the float model's ", report_.metric, " is ", score[0],
                  "; check the labels, or choose another --metric");
    report_.float_score = score[0];
    const double drop =
        options_.absolute ? options_.max_drop : options_.max_drop * std::abs(score[0]);
    report_.goal = bench_->scorer().higher_is_better() ? score[0] - drop : score[0] + drop;
    return absl::OkStatus();
  }

  void AddWarnings(const absl::Status& ended) {
    std::vector<std::string>& warnings = report_.model.warnings;
    warnings.insert(warnings.end(), eval_.notes.begin(), eval_.notes.end());
    warnings.insert(warnings.end(), notes_.begin(), notes_.end());
    if (journal_.discarded_another())
      warnings.push_back(
          options_.state_path +
          " was the state of another model, data or setting, so tuning started anew");
    if (report_.goal_met && !ScoresUnseenSamples())
      warnings.emplace_back(
          "the goal is met on the calibration samples alone; give others as --eval-data");
    if (!ended.ok()) {
      warnings.push_back(absl::StrCat(
          absl::IsOutOfRange(ended) ? "the trial" : "the time", " budget ended the search",
          options_.state_path.empty() ? "" : "; the same command with a larger one resumes it"));
    }
    if (report_.best < 0) {
      warnings.emplace_back("the written model is calibrated, but there was no time to score it");
    } else if (const double speedup = report_.trials[report_.best].speedup; speedup <= 1) {
      warnings.push_back(absl::StrFormat(
          "the written model is no faster than the float one on this CPU (speed-up %.2fx)",
          speedup));
    }
  }

  Team& team_ = Team::Current();
  const std::string model_path_;
  const Data data_;
  const std::string output_path_;
  TuneOptions options_;
  const std::vector<NodeRule> callers_rules_;  // Without those of the recipe.
  TimeBudget budget_;
  bool had_output_ = false;  // Before this run.

  FileJob job_;
  LoadedModel reference_;
  OpenedData eval_;
  std::unique_ptr<Bench> bench_;
  std::vector<Source> sources_;  // The calibrations' judges read them.
  std::shared_ptr<Calibration> last_;
  Untuned untuned_;  // What `last_` was before the search.
  Tree recipe_;
  std::shared_ptr<Calibration> kept_;  // Of the written model, with its plan.
  Journal journal_;
  TuneReport report_;
  std::vector<std::string> notes_;
};

}  // namespace
}  // namespace internal

Result<TuneReport> Tune(const std::string& model_path, const Data& data,
                        const std::string& output_path, const TuneOptions& options,
                        const std::function<void(const TuneReport&)>& before_report) {
  TuneOptions own = options;
  return internal::ResultOfTeam(
      own.quantize.distributed, own.quantize.threads, [&]() -> absl::StatusOr<TuneReport> {
        internal::TuningRun run(model_path, data, output_path, own);
        OCTET_ASSIGN_OR_RETURN(TuneReport report, run.Run());
        if (before_report) before_report(report);
        OCTET_RETURN_IF_ERROR(internal::Team::Current().OnLeader([&] { return run.WritePage(); }));
        return report;
      });
}

}  // namespace octet
