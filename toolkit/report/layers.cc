#include "toolkit/report/layers.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_format.h"
#include "octet/names.h"
#include "toolkit/quantize/worst_layers.h"

namespace octet::internal {
namespace {

constexpr int kBins = 56;
constexpr size_t kMostHistograms = 200;

std::optional<double> TimeOf(const std::map<std::string, double>& times, const LayerReport& layer) {
  const auto found = times.find(layer.name);
  return found == times.end() ? std::nullopt : std::optional(found->second);
}

Chart HistogramOf(const LayerReport& layer, const TensorStatistics& statistics) {
  const double low = statistics.min();
  const double width = std::max((statistics.max() - low) / kBins, 1e-30);
  const auto bin_of = [&](double value) {
    return static_cast<int>(std::clamp((value - low) / width, 0.0, kBins - 1.0));
  };
  std::vector<double> masses(kBins);
  for (const Histogram& channel : statistics.channels) {
    channel.ForEachSpan([&](const Span& span) {
      const int first = bin_of(span.low);
      const int last = bin_of(span.high);
      for (int bin = first; bin <= last; ++bin) {
        const double overlap =
            std::min(span.high, low + (bin + 1) * width) - std::max(span.low, low + bin * width);
        masses[bin] +=
            first == last ? span.mass : span.mass * std::max(overlap, 0.0) / (span.high - span.low);
      }
    });
  }
  Chart chart{.caption = absl::StrFormat("%s: %s, %.3g to %.3g%s", layer.name,
                                         NameIn(kRangeMethods, layer.method), layer.low, layer.high,
                                         layer.channels_scaled ? ", per channel" : ""),
              .series = {{}},
              .bar_width = width,
              .marks = {layer.low, layer.high},
              .shows_y_axis = false,
              .width = 275,
              .height = 110};
  for (int bin = 0; bin < kBins; ++bin) {
    if (masses[bin] > 0)
      chart.series[0].points.push_back({low + (bin + 0.5) * width, std::log10(1 + masses[bin])});
  }
  return chart;
}

}  // namespace

void AddLayers(const std::vector<LayerReport>& layers, const LayerTimes& times, Page& page) {
  const auto number_of = [&](const LayerReport& layer) {
    return static_cast<double>(&layer - layers.data() + 1);
  };
  Chart harm{.caption = "Output error caused by each layer alone, in % of the output's RMS",
             .series = {{}}};
  Chart error{.caption = "Quantization SQNR of each layer's tensors, in dB",
              .kind = Chart::kLines,
              .series = {{"input"}, {"weights"}}};
  Chart time{.caption = "Time of each layer, in ms",
             .series = {{"written model"}, {"fp32"}},
             .width = 1156};
  for (const LayerReport& layer : layers) {
    const double x = number_of(layer);
    harm.series[0].points.push_back(
        {x, 100 * std::pow(10, -layer.output_sqnr_db.value_or(NAN) / 20), layer.name});
    error.series[0].points.push_back({x, layer.input_sqnr_db.value_or(NAN), layer.name});
    error.series[1].points.push_back({x, layer.weight_sqnr_db.value_or(NAN), layer.name});
    time.series[0].points.push_back({x, TimeOf(times.quantized, layer).value_or(NAN), layer.name});
    time.series[1].points.push_back({x, TimeOf(times.in_float, layer).value_or(NAN), layer.name});
  }
  std::vector<Row> rows;
  for (const LayerReport* layer : WorstFirst(layers)) {
    rows.push_back({NumberCell(number_of(*layer), "%.0f"),
                    {layer->name},
                    {layer->type},
                    {std::string(NameIn(kPrecisions, layer->precision))},
                    NumberCell(layer->output_sqnr_db, "%.1f"),
                    NumberCell(layer->input_sqnr_db, "%.1f"),
                    NumberCell(layer->weight_sqnr_db, "%.1f"),
                    NumberCell(static_cast<double>(layer->multiply_adds) / 1e6, "%.2f"),
                    NumberCell(TimeOf(times.in_float, *layer), "%.3f"),
                    NumberCell(TimeOf(times.quantized, *layer), "%.3f")});
  }
  page.AddHeading("Error and time per layer");
  std::vector<Chart> charts = {error, time};
  if (std::ranges::any_of(
          layers, [](const LayerReport& layer) { return layer.output_sqnr_db.has_value(); }))
    charts.insert(charts.begin(), harm);
  page.AddCharts(charts);
  page.AddParagraph(
      "Output dB is the model's SQNR with only that layer in int8; layers that do little harm may "
      "not be measured singly. Lower is worse. Click a title to sort.");
  page.AddTable({"#", "Layer", "Operator", "Precision", "Output dB", "Input dB", "Weights dB",
                 "MMAC", "fp32 ms", "Written ms"},
                rows);
}

void AddFloatLayers(const std::vector<LayerReport>& layers, Page& page) {
  std::vector<Row> rows;
  for (const LayerReport& layer : layers) {
    if (layer.precision == Precision::kFloat32 || layer.precision == Precision::kBFloat16)
      rows.push_back({{layer.name}, {layer.type}, {layer.reason}});
  }
  page.AddHeading("What stayed float");
  if (rows.empty())
    return page.AddParagraph(
        "Every layer runs in int8. Graph outputs, norms and Softmax are always float.");
  page.AddTable({"Layer", "Operator", "Why"}, rows);
}

void AddHistograms(const std::vector<LayerReport>& layers, const FloatModel& model, Page& page) {
  std::vector<Chart> charts;
  std::set<std::string> shown;
  for (const LayerReport* layer : WorstFirst(layers)) {
    const TensorStatistics* statistics = model.StatisticsOf(layer->input);
    if (statistics != nullptr && charts.size() < kMostHistograms &&
        shown.insert(layer->input).second)
      charts.push_back(HistogramOf(*layer, *statistics));
  }
  if (charts.empty()) return;
  page.AddHeading("Input ranges");
  page.AddParagraph(
      absl::StrCat("Counts over the calibration data, on a logarithmic scale, with the chosen "
                   "range between the lines. The worst layers come first; at most ",
                   kMostHistograms, " are shown."));
  page.AddCharts(charts);
}

}  // namespace octet::internal
