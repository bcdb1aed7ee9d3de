#include "quant/api/report.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "graph/base/files.h"
#include "quant/api/evaluation/random_inputs.h"
#include "quant/api/evaluation/timing.h"
#include "quant/api/report_layers.h"

namespace octet::internal {
namespace {

constexpr double kMostProfileSeconds = 0.25;

struct Profiles {
  LayerTimes times;
  int threads = 0;
};

absl::StatusOr<Profiles> Profile(const ReportSubject& subject) {
  const double seconds = std::min(subject.working_seconds / 20, kMostProfileSeconds);
  OCTET_ASSIGN_OR_RETURN(const std::vector<LoadedModel> models,
                         LoadModels({subject.job.model_path(), subject.job.output_path()},
                                    subject.threads, subject.backend));
  Batch batch;
  if (subject.data != nullptr) {
    OCTET_ASSIGN_OR_RETURN(batch, subject.data->Read(0));
  } else {
    OCTET_ASSIGN_OR_RETURN(batch.inputs, RandomInputs(models[0].graph()));
  }
  Profiles profiles{.threads = models[0].session->threads()};
  OCTET_ASSIGN_OR_RETURN(profiles.times.in_float, ProfileByNode(models[0], batch.inputs, seconds));
  OCTET_ASSIGN_OR_RETURN(profiles.times.quantized, ProfileByNode(models[1], batch.inputs, seconds));
  return profiles;
}

std::string WordsOnAccuracy(const ReportSubject& subject) {
  const Check& check = subject.check;
  if (subject.tuning != nullptr) {
    return absl::StrCat(
        subject.tuning->goal_met ? "Within the accuracy goal" : "Short of the accuracy goal",
        check.samples == CheckedOn::kUnseenSamples ? "" : " on the calibration samples");
  }
  const Verdict verdict = VerdictOf(check);
  if (verdict == Verdict::kUnchecked) return "Accuracy unchecked";
  if (verdict == Verdict::kLengthsDiffer) return "Outputs differ in length from fp32";
  return absl::StrFormat("%s (output SQNR %.1f dB)",
                         verdict == Verdict::kAccurate ? "Accurate"
                         : verdict == Verdict::kInaccurate
                             ? "Inaccurate"
                             : "Close to fp32 on the calibration samples, unchecked on others",
                         WorstOutput(check)->sqnr_db);
}

void AddVerdict(const ReportSubject& subject, Page& page) {
  const Verdict verdict = VerdictOf(subject.check);
  const bool good = subject.tuning != nullptr ? subject.tuning->goal_met
                                              : verdict == Verdict::kAccurate ||
                                                    verdict == Verdict::kCloseOnCalibrationSamples;
  const double speedup = Speedup(*subject.check.evaluation);
  const bool faster = speedup >= kLeastUsefulSpeedup;
  std::vector<std::string> details = subject.job.WithoutFolders(subject.layers.warnings);
  details.insert(details.begin(), absl::StrFormat("%.1f%% of the multiply-adds run in int8.",
                                                  100 * subject.layers.int8_mac_share));
  page.AddVerdict(
      good && faster && subject.check.samples == CheckedOn::kUnseenSamples,
      absl::StrCat(WordsOnAccuracy(subject), good == faster ? " and " : ", but ",
                   faster ? absl::StrFormat("%.2f times as fast as fp32.", speedup)
                          : absl::StrFormat("no faster than fp32 (%.2f times).", speedup)),
      details);
}

void AddSummary(const ReportSubject& subject, int threads, Page& page) {
  const Evaluation& evaluation = *subject.check.evaluation;
  const std::vector<ModelScore>& scores = evaluation.models;
  std::vector<Row> rows;
  const auto add = [&](const std::string& name, std::optional<double> before, double after,
                       const char* format) {
    rows.push_back({{name}, NumberCell(before, format), NumberCell(after, format)});
  };
  if (const TuneReport* tuning = subject.tuning; tuning != nullptr && tuning->best >= 0) {
    add(absl::StrFormat("%s, on all evaluation data (goal %.4g)", tuning->metric, tuning->goal),
        tuning->float_score, tuning->trials[tuning->best].score, "%.4g");
  }
  const auto& float_metrics = scores[0].metrics;
  for (const auto& [name, value] : scores[1].metrics) {
    const auto before =
        std::ranges::find(float_metrics, name, &std::pair<std::string, double>::first);
    if (name != "sqnr_db")
      add(name, before == float_metrics.end() ? std::nullopt : std::optional(before->second), value,
          "%.4f");
  }
  for (const OutputError& output : scores[1].outputs) {
    add(absl::StrCat("SQNR of '", output.name, "'"), std::nullopt, output.sqnr_db, "%.1f dB");
    if (output.found_share)
      add(absl::StrCat("rows of '", output.name, "' found again"), std::nullopt,
          100 * *output.found_share, "%.1f%%");
  }
  add("file size", ModelBytes(subject.job.model_path()) / 1e6,
      ModelBytes(subject.job.output_path()) / 1e6, "%.2f MB");
  add("time per call", scores[0].timing.median_ms, scores[1].timing.median_ms, "%.3g ms");
  page.AddHeading("Against fp32");
  page.AddTable({"Measure", "fp32", "int8"}, rows);
  const CheckedOn samples = subject.check.samples;
  page.AddParagraph(absl::StrFormat(
      "Outputs were compared on %s. Times are medians of calls made in turn, with %d thread(s) on "
      "%s.",
      samples == CheckedOn::kRandomInputs
          ? "random inputs"
          : absl::StrFormat("%d samples of the %s data", evaluation.samples,
                            samples == CheckedOn::kUnseenSamples ? "evaluation" : "calibration"),
      threads, CpuName()));
}

void AddTrials(const TuneReport& tuning, Page& page) {
  std::vector<Row> rows;
  Chart scores{.caption = tuning.metric + " by trial",
               .kind = Chart::kLines,
               .series = {{"score"}, {"fp32"}, {"goal"}}};
  Chart speeds{.caption = "Speed-up over fp32 by trial", .series = {{}}};
  for (const Trial& trial : tuning.trials) {
    const auto number = static_cast<double>(rows.size() + 1);
    const bool written = std::ssize(rows) == tuning.best;
    rows.push_back(
        {NumberCell(number, "%.0f"),
         {trial.description},
         NumberCell(trial.score, "%.4g"),
         NumberCell(trial.speedup, "%.2fx"),
         NumberCell(100 * trial.int8_mac_share, "%.1f%%"),
         NumberCell(static_cast<double>(trial.bytes) / 1e6, "%.2f MB"),
         {absl::StrCat(trial.meets_goal ? "met" : "missed", written ? ", written" : "")}});
    scores.series[0].points.push_back({number, trial.score, trial.description});
    scores.series[1].points.push_back({number, tuning.float_score, "fp32"});
    scores.series[2].points.push_back({number, tuning.goal, "goal"});
    speeds.series[0].points.push_back({number, trial.speedup, trial.description});
  }
  page.AddHeading("Tuning trials");
  page.AddCharts({scores, speeds});
  page.AddTable({"Trial", "Change", tuning.metric, "Speed-up", "Work in int8", "Weights", "Goal"},
                rows);
}

}  // namespace

absl::Status WriteReport(const std::string& path, ReportSubject subject) {
  OCTET_REQUIRE(subject.check.evaluation, path,
                ": is not written, since the two models could not be compared");
  OCTET_ASSIGN_OR_RETURN(const Profiles profiles, Profile(subject));
  for (LayerReport& layer : subject.layers.layers) {
    const auto found = subject.calibration.layer_sqnr_db.find(layer.name);
    if (found != subject.calibration.layer_sqnr_db.end()) layer.output_sqnr_db = found->second;
  }
  Page page("Octet: " + std::filesystem::path(subject.job.output_path()).filename().string());
  AddVerdict(subject, page);
  AddSummary(subject, profiles.threads, page);
  if (subject.tuning != nullptr) AddTrials(*subject.tuning, page);
  AddLayers(subject.layers.layers, profiles.times, page);
  AddFloatLayers(subject.layers.layers, page);
  AddHistograms(subject.layers.layers, *subject.calibration.model, page);
  return WriteFile(path, page.Html());
}

absl::StatusOr<std::map<std::string, double>> ProfileByNode(const LoadedModel& model,
                                                            std::span<const Tensor> inputs,
                                                            double seconds) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<StepTiming> steps, ProfileModel(model, inputs, seconds));
  std::map<std::string, double> milliseconds;
  for (const StepTiming& step : steps) milliseconds[step.node] += step.median_ms;
  return milliseconds;
}

}  // namespace octet::internal
