#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/figures.h"
#include "cli/flag_sets.h"
#include "cli/format.h"
#include "cli/summary.h"
#include "octet/inspect.h"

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

class TrainCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "A float32 ONNX file", model_path_, Flags::kRequired);
    flags.Text("-o,--output", "FILE", "Default: MODEL with .int8 or .trained in its name",
               output_path_);
    AddRecipeFlag(flags, recipe_, [this] {
      data_ = recipe_.train_data;
      options_ = recipe_.train;
      scoring_ = recipe_.evaluation;
    });
    flags.Group("DATA");
    AddDataFlags(flags, data_, /*required=*/false);
    AddTrainFlags(flags, options_);
    flags.Group("SCORING");
    AddMetricFlags(flags, scoring_);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
    AddDistributedFlag(flags, options_.distributed);
    flags.ShowFirst({"--data", "--batch", "--preprocess", "--epochs", "--loss", "--learning-rate",
                     "--qat", "--weight-bits", "--activation-bits", "--sparsity", "--pattern",
                     "--eval-data", "--threads", "--backend"});
  }

  void Supply(const Supplies& supplies) override {
    UseSamples(supplies.data, data_);
    UseSamples(supplies.eval_data, options_.validation.data);
    options_.validation.evaluate = supplies.score;
    prepare_trainer_ = supplies.prepare_trainer;
  }

  void CheckUsage() const override {
    Require(HasSamples(data_),
            "training needs samples; give --data, or a recipe with a dataloader");
    Require(scoring_.metrics == recipe_.evaluation.metrics || HasSamples(options_.validation.data),
            "--metric needs --eval-data");
    Require(CheckTrainOptions(Resolved()));
  }

  void Run(const Console& console) override {
    TrainOptions options = Resolved();
    options.progress = console.progress;
    if (output_path_.empty())
      output_path_ = DefaultOutputPath(model_path_,
                                       options.qat.method == QatMethod::kNone ? "trained" : "int8");
    const TrainReport report =
        Must(Train(model_path_, data_, output_path_, options, prepare_trainer_));
    std::optional<double> sparsity;
    // An output that is a pipe or device has no size, and cannot be read back.
    const auto leaves_zeros = [](const PruneRule& rule) {
      return !absl::EqualsIgnoreCase(rule.pattern, "channels");
    };
    if (std::ranges::any_of(options.pruning, leaves_zeros) && ModelBytes(output_path_) > 0)
      sparsity = WeightTotals(Must(Inspect(output_path_)).weights).all.sparsity();
    console.show({Text(report, sparsity), TrainJson(model_path_, output_path_, report, sparsity),
                  report.warnings});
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

  std::string Text(const TrainReport& report, std::optional<double> sparsity) const {
    std::string text =
        options_.prune_only
            ? absl::StrCat("Pruned without training, on ", FormatDataName(DataName(data_)), "\n")
            : absl::StrFormat("%d steps of %d samples, on %d samples of %s, with the loss %s\n%s",
                              report.losses.size(), report.batch, report.samples,
                              FormatDataName(DataName(data_)), NameIn(kLosses, report.loss),
                              FormatEpochs(report.epochs));
    absl::StrAppend(&text, "Wrote ", output_path_);
    if (report.kept_epoch < std::ssize(report.epochs)) {
      absl::StrAppend(
          &text, ": the best validated model, from ",
          report.kept_epoch > 0 ? absl::StrCat("epoch ", report.kept_epoch) : "the start");
    } else if (report.kept_metrics.empty()) {
      text += ", unscored for lack of --eval-data";
    }
    if (sparsity)
      absl::StrAppend(&text, "; ", FormatPercent(*sparsity), " of its weights are zero");
    std::vector<std::vector<std::string>> rows;
    if (report.removed_mac_share)
      rows.push_back(
          {"channels", FormatPercent(*report.removed_mac_share) + " of the multiply-adds removed"});
    return absl::StrCat(text, "\n",
                        FormatCheck(model_path_, output_path_, rows, report.check, "training"));
  }

  std::string model_path_;
  std::string output_path_;
  Data data_;
  TrainOptions options_;
  Recipe recipe_;
  EvaluateOptions scoring_;
  std::function<void(Trainer&)> prepare_trainer_;
};

}  // namespace

std::unique_ptr<Command> MakeTrainCommand() { return std::make_unique<TrainCommand>(); }

}  // namespace octet::internal
