#include "toolkit/report/training_page.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>

#include "absl/strings/str_format.h"
#include "graph/base/shape.h"
#include "octet/names.h"
#include "toolkit/report/page.h"

namespace octet::internal {
namespace {

constexpr int64_t kMostPoints = 300;

Chart::Point PointAt(const char* unit, int64_t time, double value) {
  return {static_cast<double>(time), value, absl::StrFormat("%s %d: %.4g", unit, time, value)};
}

// In a long run, each point is the mean of several steps.
Chart LossCurve(const TrainReport& report) {
  const int64_t steps = std::ssize(report.losses);
  const int64_t stride = std::max<int64_t>(CeilDiv(steps, kMostPoints), 1);
  Chart chart{.caption = absl::StrCat("Loss (", NameIn(kLosses, report.loss), ") by step"),
              .kind = Chart::kLines,
              .series = {{}}};
  for (int64_t first = 0; first < steps; first += stride) {
    const int64_t end = std::min(first + stride, steps);
    const double sum =
        std::accumulate(report.losses.begin() + first, report.losses.begin() + end, 0.0);
    chart.series[0].points.push_back(PointAt("step", end, sum / static_cast<double>(end - first)));
  }
  return chart;
}

// The accuracy on the training batches, and the validation's metrics.
Metrics ScoresOf(const EpochReport& epoch) {
  Metrics scores = epoch.metrics;
  if (epoch.accuracy) scores["training accuracy"] = *epoch.accuracy;
  return scores;
}

}  // namespace

std::string TrainingPage(const std::string& model_path, const std::string& output_path,
                         const TrainReport& report) {
  std::map<std::string, Chart::Series> curves;
  for (int64_t epoch = 1; epoch <= std::ssize(report.epochs); ++epoch) {
    for (const auto& [name, value] : ScoresOf(report.epochs[epoch - 1]))
      curves[name].points.push_back(PointAt("epoch", epoch, value));
  }
  // "qat.top1" and "original.top1" share a chart.
  std::map<std::string, Chart> by_metric;
  std::vector<std::string> titles = {"epoch", "loss"};
  for (const auto& [name, curve] : curves) {
    by_metric[name.substr(name.rfind('.') + 1)].series.push_back({name, curve.points});
    titles.push_back(name);
  }
  std::vector<Chart> charts = {LossCurve(report)};
  for (const auto& [metric, chart] : by_metric)
    charts.push_back(
        {.caption = metric + " by epoch", .kind = Chart::kLines, .series = chart.series});

  std::vector<Row> rows;
  for (const EpochReport& epoch : report.epochs) {
    Row row = {NumberCell(static_cast<double>(rows.size() + 1), "%.0f"),
               NumberCell(epoch.loss, "%.4g")};
    const Metrics scores = ScoresOf(epoch);
    for (const auto& [name, curve] : curves)
      row.push_back(NumberCell(
          scores.contains(name) ? std::optional(scores.at(name)) : std::nullopt, "%.4f"));
    rows.push_back(std::move(row));
  }

  Page page("Training of " + std::filesystem::path(model_path).filename().string());
  page.AddParagraph(absl::StrFormat("%s is the result of %d steps of %d samples, on %d samples.",
                                    std::filesystem::path(output_path).filename().string(),
                                    report.losses.size(), report.batch, report.samples));
  if (!report.kept_metrics.empty() && report.kept_epoch < std::ssize(report.epochs))
    page.AddParagraph(absl::StrFormat("It holds the best validated model, from after %d epoch(s).",
                                      report.kept_epoch));
  for (const std::string& warning : report.warnings) page.AddParagraph("Warning: " + warning);
  page.AddHeading("Curves");
  page.AddCharts(charts);
  page.AddHeading("Epochs");
  page.AddTable(titles, rows);
  return page.Html();
}

}  // namespace octet::internal
