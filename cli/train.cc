#include <algorithm>
#include <chrono>
#include <set>

#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/format.h"
#include "cli/quantize_flags.h"
#include "cli/recipe.h"
#include "cli/shared_flags.h"
#include "cli/train_flags.h"
#include "graph/base/shape.h"
#include "octet/inspect.h"
#include "quant/api/evaluation/loaded_model.h"
#include "quant/api/evaluation/output_path.h"
#include "quant/data/sources/open.h"
#include "quant/train/options.h"

namespace octet::internal {
namespace {

std::string FormatEpochs(const std::vector<EpochReport>& epochs) {
  std::set<std::string> names;
  bool has_accuracy = false;
  for (const EpochReport& epoch : epochs) {
    has_accuracy |= epoch.accuracy.has_value();
    for (const auto& [name, value] : epoch.metrics) names.insert(name);
  }
  std::vector<std::vector<std::string>> rows = {{"epoch", "loss"}};
  if (has_accuracy) rows[0].emplace_back("training accuracy");
  rows[0].insert(rows[0].end(), names.begin(), names.end());
  for (const EpochReport& epoch : epochs) {
    std::vector<std::string> row = {absl::StrCat(rows.size()), absl::StrFormat("%.4g", epoch.loss)};
    if (has_accuracy) row.push_back(epoch.accuracy ? absl::StrFormat("%.4f", *epoch.accuracy) : "");
    for (const std::string& name : names)
      row.push_back(epoch.metrics.contains(name) ? absl::StrFormat("%.4f", epoch.metrics.at(name))
                                                 : "");
    rows.push_back(std::move(row));
  }
  return FormatTable(std::string(rows[0].size(), 'r'), rows);
}

Json MetricsToJson(const Metrics& metrics) {
  Json object = Json::Object();
  for (const auto& [name, value] : metrics) object.Set(name, value);
  return object;
}

Json EpochToJson(const EpochReport& epoch) {
  return Json::Object({{"loss", epoch.loss},
                       {"accuracy", epoch.accuracy ? Json(*epoch.accuracy) : Json()},
                       {"metrics", MetricsToJson(epoch.metrics)}});
}

double SparsityOf(const ModelInfo& info) {
  double zeros = 0;
  double values = 0;
  for (const WeightInfo& weight : info.weights) {
    zeros += static_cast<double>(weight.zeros);
    values += static_cast<double>(Product(weight.shape));
  }
  return values > 0 ? zeros / values : 0;
}

// Returns the median milliseconds of a step, without validation and checkpoints.
absl::StatusOr<double> RunTimed(Trainer& trainer) {
  using Time = std::chrono::steady_clock;
  std::vector<double> times;
  Time::time_point start;
  trainer.hooks().push_back(
      {"timer", [&](TrainEvent event) {
         if (event == TrainEvent::kBeforeStep) start = Time::now();
         if (event == TrainEvent::kAfterStep)
           times.push_back(std::chrono::duration<double, std::milli>(Time::now() - start).count());
         return Result<void>();
       }});
  const absl::Status status = FromResult(trainer.Run());
  trainer.hooks().pop_back();
  OCTET_RETURN_IF_ERROR(status);
  std::ranges::sort(times);
  return times.empty() ? 0 : (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

class TrainCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "A float32 ONNX file", model_path_).required = true;
    flags.Text("-o,--output", "FILE", "Default: MODEL with .int8 or .trained in its name",
               output_path_);
    AddRecipeFlag(flags, recipe_, [this] {
      data_ = recipe_.train_data;
      options_ = recipe_.train;
      scoring_ = recipe_.evaluation;
    });
    AddDataFlags(flags, data_, /*required=*/false);
    AddTrainFlags(flags, options_);
    AddMetricFlags(flags, scoring_);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
  }

  absl::Status CheckUsage() const override {
    OCTET_REQUIRE(HasSamples(data_),
                  "training needs samples; give --data, or a recipe with a dataloader");
    OCTET_REQUIRE(
        scoring_.metrics == recipe_.evaluation.metrics || HasSamples(options_.validation.data),
        "--metric needs --eval-data");
    return CheckTrainOptions(Resolved());
  }

  absl::StatusOr<Outcome> Run(const ProgressCallback& progress) override {
    TrainOptions options = Resolved();
    options.progress = progress;
    if (output_path_.empty())
      output_path_ = DefaultOutputPath(model_path_,
                                       options.qat.method == QatMethod::kNone ? "trained" : "int8");
    // Creating a trainer may calibrate, so what can be checked before that is.
    OCTET_RETURN_IF_ERROR(CheckOutputFile(
        output_path_, {model_path_, options.resume, options.qat.quantize.save_statistics}));
    OCTET_ASSIGN_OR_RETURN(Trainer trainer,
                           FromResult(Trainer::Create(model_path_, data_, options)));
    OCTET_RETURN_IF_ERROR(FromResult(trainer.CheckOutput(output_path_)));
    OCTET_ASSIGN_OR_RETURN(const double step_ms, RunTimed(trainer));
    OCTET_RETURN_IF_ERROR(FromResult(trainer.Save(output_path_)));
    Outcome outcome = Summarize(trainer.report(), options);
    outcome.json.Set("median_step_ms", step_ms);
    return outcome;
  }

 private:
  TrainOptions Resolved() const {
    TrainOptions options = options_;

    options.report_path = options.qat.quantize.report_path;
    options.output = scoring_.output;
    options.validation.metrics = scoring_.metrics;
    options.validation.detection = scoring_.detection;
    options.validation.end_token = scoring_.end_token;
    return options;
  }

  Outcome Summarize(const TrainReport& report, const TrainOptions& options) const {
    Outcome outcome{absl::StrFormat(
        "%d steps of %d samples, on %d samples of %s, with the loss %s\n%sWrote %s (%s)",
        report.losses.size(), report.batch, report.samples, NameOf(data_),
        NameIn(kLosses, report.loss), FormatEpochs(report.epochs), output_path_,
        FormatBytes(ModelBytes(output_path_)))};
    outcome.json =
        Json::Object({{"model", model_path_},
                      {"output", output_path_},
                      {"loss", NameIn(kLosses, report.loss)},
                      {"samples", report.samples},
                      {"batch", report.batch},
                      {"steps", report.losses.size()},
                      {"losses", Json::List(report.losses, [](double loss) { return loss; })},
                      {"epochs", Json::List(report.epochs, EpochToJson)},
                      {"kept_epoch", report.kept_epoch},
                      {"metrics", MetricsToJson(report.kept_metrics)}});
    if (report.kept_epoch < std::ssize(report.epochs)) {
      absl::StrAppend(
          &outcome.text, ": the best validated model, from ",
          report.kept_epoch > 0 ? absl::StrCat("epoch ", report.kept_epoch) : "the start");
    } else if (report.kept_metrics.empty()) {
      outcome.text += ", unscored for lack of --eval-data";
    }
    // An output that is a pipe or device has no size, and cannot be read back.
    if (!options.pruning.empty() && ModelBytes(output_path_) > 0) {
      if (const Result<ModelInfo> info = Inspect(output_path_)) {
        absl::StrAppend(&outcome.text, "; ", FormatPercent(SparsityOf(*info)),
                        " of its weights are zero");
        outcome.json.Set("sparsity", SparsityOf(*info));
      }
    }
    outcome.text += "\n";
    outcome.warnings = report.warnings;
    return outcome;
  }

  std::string model_path_;
  std::string output_path_;
  Data data_;
  TrainOptions options_;
  Recipe recipe_;
  EvaluateOptions scoring_;
};

}  // namespace

std::unique_ptr<Command> MakeTrainCommand() { return std::make_unique<TrainCommand>(); }

}  // namespace octet::internal
