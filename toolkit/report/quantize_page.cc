#include "toolkit/report/quantize_page.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "toolkit/evaluate/verdict.h"

namespace octet::internal {
namespace {

std::string WordsOnAccuracy(const QuantizeFindings& findings) {
  const ModelCheck& check = findings.check;
  if (findings.tuning != nullptr) {
    return absl::StrCat(
        findings.tuning->goal_met ? "Within the accuracy goal" : "Short of the accuracy goal",
        check.samples == CheckedOn::kUnseenSamples ? "" : " on the calibration samples");
  }
  const Verdict verdict = check.verdict;
  if (verdict == Verdict::kUnchecked) return "Accuracy unchecked";
  if (verdict == Verdict::kLengthsDiffer) return "Outputs differ in length from fp32";
  return absl::StrFormat("%s (output SQNR %.1f dB)",
                         verdict == Verdict::kAccurate ? "Accurate"
                         : verdict == Verdict::kInaccurate
                             ? "Inaccurate"
                             : "Close to fp32 on the calibration samples, unchecked on others",
                         WorstOutput(check)->sqnr_db);
}

void AddVerdict(const QuantizeFindings& findings, Page& page) {
  const Verdict verdict = findings.check.verdict;
  const bool good = findings.tuning != nullptr ? findings.tuning->goal_met
                                               : verdict == Verdict::kAccurate ||
                                                     verdict == Verdict::kCloseOnCalibrationSamples;
  const double speedup = findings.check.speedup;
  const bool faster = speedup >= kLeastUsefulSpeedup;
  std::vector<std::string> details = findings.report.warnings;
  details.insert(details.begin(), absl::StrFormat("%.1f%% of the multiply-adds run in int8.",
                                                  100 * findings.report.int8_mac_share));
  page.AddVerdict(
      good && faster && findings.check.samples == CheckedOn::kUnseenSamples,
      absl::StrCat(WordsOnAccuracy(findings), good == faster ? " and " : ", but ",
                   faster ? absl::StrFormat("%.2f times as fast as fp32.", speedup)
                          : absl::StrFormat("no faster than fp32 (%.2f times).", speedup)),
      details);
}

void AddSummary(const QuantizeFindings& findings, Page& page) {
  const Evaluation& evaluation = *findings.check.evaluation;
  const std::vector<ModelScore>& scores = evaluation.models;
  std::vector<Row> rows;
  const auto add = [&](const std::string& name, std::optional<double> before, double after,
                       const char* format) {
    rows.push_back({{name}, NumberCell(before, format), NumberCell(after, format)});
  };
  if (const TuneReport* tuning = findings.tuning; tuning != nullptr && tuning->best >= 0) {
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
  add("file size", findings.float_bytes / 1e6, findings.bytes / 1e6, "%.2f MB");
  add("time per call", scores[0].timing.median_ms, scores[1].timing.median_ms, "%.3g ms");
  page.AddHeading("Against fp32");
  page.AddTable({"Measure", "fp32", "int8"}, rows);
  const CheckedOn samples = findings.check.samples;
  page.AddParagraph(absl::StrFormat(
      "Outputs were compared on %s. Times are medians of calls made in turn, with %d thread(s) on "
      "%s.",
      samples == CheckedOn::kRandomInputs
          ? "random inputs"
          : absl::StrFormat("%d samples of the %s data", evaluation.samples,
                            samples == CheckedOn::kUnseenSamples ? "evaluation" : "calibration"),
      findings.threads, findings.cpu));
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

std::string QuantizePage(const QuantizeFindings& findings) {
  const std::vector<LayerReport>& layers = findings.report.layers;
  Page page("Octet: " + findings.file_name);
  AddVerdict(findings, page);
  AddSummary(findings, page);
  if (findings.tuning != nullptr) AddTrials(*findings.tuning, page);
  AddLayers(layers, findings.times, page);
  AddFloatLayers(layers, page);
  if (findings.model != nullptr) AddHistograms(layers, *findings.model, page);
  return page.Html();
}

}  // namespace octet::internal
