#include "octet/tune.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "cli/command.h"
#include "cli/flag_sets.h"
#include "cli/format.h"
#include "cli/summary.h"

namespace octet::internal {
namespace {

// "1%" and "0.01" are both a hundredth.
void ParseShare(std::string_view text, double& share) {
  const bool percent = absl::ConsumeSuffix(&text, "%");
  Require(absl::SimpleAtod(text, &share) && std::isfinite(share),
          "give a number, such as 0.5% or 0.005");
  if (percent) share /= 100;
}

void ParseDuration(std::string_view text, double& seconds) {
  double unit = 1;
  if (absl::ConsumeSuffix(&text, "h")) {
    unit = 3600;
  } else if (absl::ConsumeSuffix(&text, "min") || absl::ConsumeSuffix(&text, "m")) {
    unit = 60;
  } else {
    absl::ConsumeSuffix(&text, "s");
  }
  Require(absl::SimpleAtod(text, &seconds) && seconds >= 0, "give a time, such as 30s, 10m or 2h");
  seconds *= unit;
}

std::string FormatTrials(const TuneReport& report) {
  std::vector<std::vector<std::string>> rows = {
      {"trial", report.metric, "speed-up", "int8", "goal", ""}};
  for (const Trial& trial : report.trials) {
    const bool written = std::ssize(rows) - 1 == report.best;
    rows.push_back({absl::StrCat(written ? "* " : "", rows.size()),
                    absl::StrFormat("%.5g", trial.score), absl::StrFormat("%.2fx", trial.speedup),
                    FormatPercent(trial.int8_mac_share), trial.meets_goal ? "met" : "missed",
                    trial.description});
  }
  if (report.best < 0) return "The goal is not known to be met.\n\n";
  return absl::StrFormat(
      "The goal is %s: %s is %.5g, against %.5g in float and a goal of %.5g.\n\n%s\n",
      report.goal_met ? "met" : "missed", report.metric, report.trials[report.best].score,
      report.float_score, report.goal, FormatTable("rrrrll", rows));
}

class TuneCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "A float ONNX file", model_, Flags::kRequired);
    flags.Text("-o,--output", "OUT", "Default: MODEL with .int8.onnx for .onnx", output_);
    AddRecipeFlag(flags, recipe_, [this] {
      data_ = recipe_.data;
      options_ = recipe_.tune;
      // From here on, a number in `data_` is the flag's.
      const int64_t samples = std::exchange(data_.samples, 0);
      if (options_.sample_counts.empty()) options_.sample_counts = {samples};
    });
    AddDataFlags(flags, data_, /*required=*/false);
    flags.Text("--eval-data", "DATA", "The samples to score on (default: --data)",
               options_.eval_data.path);
    flags.Add("--max-drop", "SHARE",
              "How much of the float model's score may be lost (default: 1%)",
              [this](const std::string& text) {
                options_.absolute = false;
                ParseShare(text, options_.max_drop);
              });
    flags.Switch("--absolute", "--max-drop is in the score's own units: 1% is one point",
                 options_.absolute);
    flags.Add("--budget", "TIME", "Stop after this long, such as 30s or 10m",
              [this](const std::string& text) { ParseDuration(text, options_.budget_seconds); });
    flags.Range("--max-trials", "The most full evaluations (default: 100)", options_.max_trials, 1,
                1e6);
    flags.Choice<Strategy>("--strategy", "The order of the trials (default: ranked)",
                           options_.strategy,
                           {{"ranked", Strategy::kRanked},
                            {"basic", Strategy::kBasic},
                            {"mse", Strategy::kMse},
                            {"random", Strategy::kRandom},
                            {"exhaustive", Strategy::kExhaustive}});
    flags.Choice<Objective>("--objective", "What to prefer once the goal is met (default: speed)",
                            options_.objective,
                            {{"speed", Objective::kSpeed},
                             {"size", Objective::kSize},
                             {"accuracy", Objective::kAccuracy}});
    flags.Range("--seed", "For the random strategy", options_.seed, 0, UINT32_MAX);
    flags.Text("--state", "FILE",
               "Where the search is recorded, to be resumed (default: OUT.tuning)",
               options_.state_path);
    AddMetricFlags(flags, options_.evaluation);
    AddQuantizeFlags(flags, options_.quantize);
    AddThreadsFlag(flags, options_.quantize.threads);
    AddBackendFlag(flags, options_.quantize.backend);
    AddDistributedFlag(flags, options_.quantize.distributed);
  }

  void Supply(const Supplies& supplies) override {
    UseSamples(supplies.data, data_);
    UseSamples(supplies.eval_data, options_.eval_data);
    if (!supplies.score) return;
    options_.higher_is_better = supplies.higher_is_better;
    options_.evaluate = [score = supplies.score](const Model& model) -> Result<double> {
      const Result<Metrics> metrics = score(model);
      if (!metrics) return metrics.error();
      if (metrics->size() != 1) return Error{ErrorCode::kInvalidInput, "tuning takes one score"};
      return metrics->begin()->second;
    };
  }

  void CheckUsage() const override {
    Require(HasSamples(data_) || HasSamples(options_.eval_data),
            "tuning needs samples; give --data");
  }

  void Run(const Console& console) override {
    if (output_.empty()) output_ = DefaultOutputPath(model_, "int8");
    if (options_.state_path.empty()) options_.state_path = output_ + ".tuning";
    options_.quantize.progress = console.progress;
    if (data_.samples > 0) options_.sample_counts.clear();
    if (options_.quantize.method != recipe_.quantize.method) options_.methods.clear();
    ShareDataFlags(data_, recipe_, options_.eval_data);
    const std::string replaced = ReplaceUnusableEvalData();
    if (HasSamples(options_.eval_data) && data_.labels != recipe_.data.labels)
      options_.eval_data.labels = std::exchange(data_.labels, "");
    Must(Tune(model_, data_, output_, options_, [&](const TuneReport& report) {
      Outcome outcome{FormatTrials(report) + FormatSummary(model_, output_, {report.model}),
                      TuneJson(model_, output_, report), report.model.warnings,
                      report.goal_met ? ExitCode::kDone : ExitCode::kGoalMissed};
      if (!replaced.empty()) outcome.warnings.push_back(replaced);
      console.show(std::move(outcome));
    }));
  }

 private:
  // --data also stands in for a recipe's evaluation dataset that cannot be read. Returns a warning.
  std::string ReplaceUnusableEvalData() {
    Data& eval_data = options_.eval_data;
    const bool is_replaced = !eval_data.path.empty() || !eval_data.arrays.empty() || eval_data.read;
    if (data_.path.empty() || is_replaced || !HasSamples(eval_data)) return "";
    Data first_sample = eval_data;
    first_sample.samples = 1;
    const Result<Evaluation> probe = Evaluate(
        {model_}, first_sample, {.metrics = {"loss"}, .threads = options_.quantize.threads});
    if (probe) return "";
    eval_data.path = data_.path;
    return "the scores are on --data, since the recipe's evaluation dataset failed: " +
           probe.error().message;
  }

  std::string model_;
  std::string output_;
  Recipe recipe_;
  Data data_;
  TuneOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeTuneCommand() { return std::make_unique<TuneCommand>(); }

}  // namespace octet::internal
