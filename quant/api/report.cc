#include "quant/api/report.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "graph/base/files.h"
#include "quant/algorithms/sensitivity.h"
#include "quant/api/evaluation/loaded_model.h"
#include "quant/api/evaluation/random_inputs.h"
#include "quant/api/evaluation/scorer.h"
#include "quant/api/evaluation/timing.h"
#include "quant/api/report_layers.h"
#include "quant/api/verdict.h"

namespace octet::internal {
namespace {

constexpr int64_t kMostComparedSamples = 128;
constexpr double kMostComparedMultiplyAdds = 4e11;
constexpr double kTimingSeconds = 0.5;

// The float model first.
struct Comparison {
  std::vector<ModelScore> scores;
  int64_t samples = 0;
  std::vector<Timing> timings;
  LayerTimes times;
  int threads = 0;
};

absl::Status Score(std::span<const LoadedModel> models, const ReportSubject& subject,
                   Comparison& comparison) {
  double multiply_adds = 1;
  for (const LayerReport& layer : subject.layers.layers)
    multiply_adds += static_cast<double>(layer.multiply_adds);
  const double wanted =
      std::clamp<double>(kMostComparedMultiplyAdds / multiply_adds, 4, kMostComparedSamples);
  OCTET_ASSIGN_OR_RETURN(Scorer first, Scorer::Create(models[0].graph(), {}, /*compared=*/true));
  OCTET_ASSIGN_OR_RETURN(Scorer second, Scorer::Create(models[0].graph(), {}, /*compared=*/true));
  for (int64_t index = 0;
       index < subject.data->batch_count() && static_cast<double>(comparison.samples) < wanted;
       ++index) {
    OCTET_ASSIGN_OR_RETURN(Batch batch, subject.data->Read(index));
    if (subject.tuning != nullptr) batch.labels = {};  // Its own metric, on all the data, is shown.
    OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> reference, models[0].Run(batch.inputs));
    OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, models[1].Run(batch.inputs));
    OCTET_RETURN_IF_ERROR(first.Add(batch, reference, {}));
    OCTET_RETURN_IF_ERROR(second.Add(batch, outputs, reference));
    comparison.samples += batch.samples;
  }
  comparison.scores = {first.Score(), second.Score()};
  return absl::OkStatus();
}

absl::StatusOr<Comparison> Compare(const ReportSubject& subject) {
  OCTET_ASSIGN_OR_RETURN(
      const std::vector<LoadedModel> models,
      LoadModels({subject.model_path, subject.output_path}, subject.threads, subject.backend));
  Comparison comparison{.scores = std::vector<ModelScore>(2),
                        .threads = models[0].session->threads()};
  Calls calls(1);
  if (subject.data != nullptr) {
    OCTET_RETURN_IF_ERROR(Score(models, subject, comparison));
    OCTET_ASSIGN_OR_RETURN(calls, ReadCallsToTime(*subject.data));
  } else {
    OCTET_ASSIGN_OR_RETURN(calls[0], RandomInputs(models[0].graph()));
  }
  OCTET_ASSIGN_OR_RETURN(comparison.timings,
                         TimeModels(models, std::vector(2, calls), kTimingSeconds));
  OCTET_ASSIGN_OR_RETURN(comparison.times.in_float,
                         ProfileByNode(models[0], calls[0], kTimingSeconds / 2));
  OCTET_ASSIGN_OR_RETURN(comparison.times.quantized,
                         ProfileByNode(models[1], calls[0], kTimingSeconds / 2));
  return comparison;
}

double Megabytes(const std::string& path) {
  std::error_code error;
  const auto bytes = std::filesystem::file_size(path, error);
  return error ? NAN : static_cast<double>(bytes) / 1e6;
}

void AddVerdict(const ReportSubject& subject, const Comparison& comparison, Page& page) {
  const double speedup = comparison.timings[1].speedup;
  double sqnr_db = INFINITY;
  for (const OutputError& output : comparison.scores[1].outputs)
    sqnr_db = std::min(sqnr_db, output.sqnr_db);
  bool accurate = comparison.samples > 0 && sqnr_db >= kLeastGoodSqnr;
  std::string accuracy = comparison.samples == 0
                             ? "Accuracy unchecked"
                             : absl::StrFormat("%s (output SQNR %.1f dB)",
                                               accurate ? "Accurate" : "Inaccurate", sqnr_db);
  if (subject.tuning != nullptr) {
    accurate = subject.tuning->goal_met;
    accuracy = accurate ? "Within the accuracy goal" : "Short of the accuracy goal";
  }
  const bool faster = speedup >= kLeastUsefulSpeedup;
  std::vector<std::string> details = {absl::StrFormat("%.1f%% of the multiply-adds run in int8.",
                                                      100 * subject.layers.int8_mac_share)};
  details.insert(details.end(), subject.layers.warnings.begin(), subject.layers.warnings.end());
  page.AddVerdict(
      accurate && faster,
      absl::StrCat(accuracy, accurate == faster ? " and " : ", but ",
                   faster ? absl::StrFormat("%.2f times as fast as fp32.", speedup)
                          : absl::StrFormat("no faster than fp32 (%.2f times).", speedup)),
      details);
}

void AddSummary(const ReportSubject& subject, const Comparison& comparison, Page& page) {
  std::vector<Row> rows;
  const auto add = [&](const std::string& name, std::optional<double> before, double after,
                       const char* format) {
    rows.push_back({{name}, NumberCell(before, format), NumberCell(after, format)});
  };
  if (const TuneReport* tuning = subject.tuning; tuning != nullptr && tuning->best >= 0) {
    add(absl::StrFormat("%s, on all evaluation data (goal %.4g)", tuning->metric, tuning->goal),
        tuning->float_score, tuning->trials[tuning->best].score, "%.4g");
  }
  const auto& float_metrics = comparison.scores[0].metrics;
  for (const auto& [name, value] : comparison.scores[1].metrics) {
    const auto before =
        std::ranges::find(float_metrics, name, &std::pair<std::string, double>::first);
    if (name != "sqnr_db")
      add(name, before == float_metrics.end() ? std::nullopt : std::optional(before->second), value,
          "%.4f");
  }
  for (const OutputError& output : comparison.scores[1].outputs)
    add(absl::StrCat("SQNR of '", output.name, "'"), std::nullopt, output.sqnr_db, "%.1f dB");
  add("file size", Megabytes(subject.model_path), Megabytes(subject.output_path), "%.2f MB");
  add("time per call", comparison.timings[0].median_ms, comparison.timings[1].median_ms, "%.3g ms");
  page.AddHeading("Against fp32");
  page.AddTable({"Measure", "fp32", "int8"}, rows);
  page.AddParagraph(
      absl::StrFormat("Outputs were compared on %d samples of the %s data. Times are medians of "
                      "calls made in turn, with %d thread(s) on %s.",
                      comparison.samples, subject.tuning != nullptr ? "evaluation" : "calibration",
                      comparison.threads, CpuName()));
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
  OCTET_ASSIGN_OR_RETURN(const Comparison comparison, Compare(subject));
  for (LayerReport& layer : subject.layers.layers) {
    const auto found = subject.calibration.layer_sqnr_db.find(layer.name);
    if (found != subject.calibration.layer_sqnr_db.end()) layer.output_sqnr_db = found->second;
  }
  Page page("Octet: " + std::filesystem::path(subject.output_path).filename().string());
  AddVerdict(subject, comparison, page);
  AddSummary(subject, comparison, page);
  if (subject.tuning != nullptr) AddTrials(*subject.tuning, page);
  AddLayers(subject.layers.layers, comparison.times, page);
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

absl::Status MeasureLayerErrors(Calibration& calibration, const Dataset& data,
                                const Workspace& workspace) {
  constexpr SensitivityOptions kOptions{.samples = 4, .nanoseconds = 60e9};
  OCTET_RETURN_IF_ERROR(calibration.EnsureJudge(data, kOptions.samples, workspace));
  ModelBuilder builder(*calibration.model, calibration.moments, workspace.threads);
  Trials trials(builder, *calibration.judge, workspace, kOptions.nanoseconds);
  OCTET_ASSIGN_OR_RETURN(const std::vector<Sensitivity> layers,
                         MeasureSensitivity(calibration.plan, kOptions, trials));
  for (const Sensitivity& entry : layers) {
    if (entry.is_measured)
      calibration.layer_sqnr_db[entry.layer->name()] = ToDecibels(entry.noise_ratio);
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
