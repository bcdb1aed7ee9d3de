#include "toolkit/quantize/worst_layers.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace octet::internal {
namespace {

constexpr size_t kRecordedLayers = 8;
constexpr std::string_view kHeader = "v1\n";

std::string Format(std::optional<double> decibels) {
  return decibels ? absl::StrFormat("%.1f", *decibels) : "-";
}

std::optional<double> Parse(std::string_view text) {
  double decibels = 0;
  return absl::SimpleAtod(text, &decibels) ? std::optional(decibels) : std::nullopt;
}

}  // namespace

std::vector<const LayerReport*> WorstFirst(const std::vector<LayerReport>& layers) {
  std::vector<const LayerReport*> sorted;
  sorted.reserve(layers.size());
  for (const LayerReport& layer : layers) sorted.push_back(&layer);
  std::ranges::stable_sort(sorted, {}, [](const LayerReport* layer) {
    return std::pair(layer->output_sqnr_db.value_or(INFINITY),
                     std::min(layer->input_sqnr_db.value_or(INFINITY),
                              layer->weight_sqnr_db.value_or(INFINITY)));
  });
  return sorted;
}

std::string RecordWorstLayers(const std::vector<LayerReport>& layers) {
  std::vector<const LayerReport*> worst = WorstFirst(layers);
  std::erase_if(worst, [](const LayerReport* layer) {
    return !layer->output_sqnr_db && !layer->input_sqnr_db && !layer->weight_sqnr_db;
  });
  worst.resize(std::min(worst.size(), kRecordedLayers));
  std::string record(kHeader);
  for (const LayerReport* layer : worst) {
    absl::StrAppendFormat(&record, "%s %s %s %s\n", Format(layer->output_sqnr_db),
                          Format(layer->input_sqnr_db), Format(layer->weight_sqnr_db),
                          absl::StrReplaceAll(layer->name, {{"\n", " "}}));
  }
  return record;
}

std::vector<LayerError> ParseWorstLayers(std::string_view record) {
  std::vector<LayerError> layers;
  if (!absl::ConsumePrefix(&record, kHeader)) return layers;
  for (std::string_view line : absl::StrSplit(record, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 3));
    if (fields.size() == 4)
      layers.push_back(
          {std::string(fields[3]), Parse(fields[0]), Parse(fields[1]), Parse(fields[2])});
  }
  return layers;
}

}  // namespace octet::internal
