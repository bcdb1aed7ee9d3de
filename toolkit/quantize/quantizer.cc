#include "toolkit/quantize/quantizer.h"

#include <algorithm>
#include <utility>

#include "graph/base/files.h"
#include "graph/passes/qoperator.h"
#include "quant/calibration/statistics_file.h"
#include "quant/team/team.h"
#include "quant/weight_only/weight_only.h"
#include "toolkit/quantize/worst_layers.h"

namespace octet::internal {

QuantSettings SettingsOf(const QuantizeOptions& options) {
  return {.approach = options.approach,
          .method = options.method,
          .percentile = options.percentile,
          .effort = options.effort,
          .target = options.target,
          .format = options.format,
          .types = options.types,
          .weight_bits = options.weight_bits,
          .activation_bits = options.activation_bits,
          .group_size = options.group_size,
          .rules = options.rules,
          .keep_float = options.keep_float};
}

absl::Status CheckQuantizing(const QuantizeOptions& options) {
  OCTET_REQUIRE(options.threads >= 0, "the number of threads is negative");
  OCTET_REQUIRE(options.approach != Approach::kWeightOnly ||
                    (options.statistics_files.empty() && options.save_statistics.empty()),
                "--approach weight-only has no statistics; leave out --stats and --save-stats");
  return CheckSettings(SettingsOf(options));
}

absl::StatusOr<Calibration> CalibrateAsAsked(const Graph& graph, const Dataset* data,
                                             const QuantizeOptions& options) {
  std::optional<Statistics> earlier;
  for (const std::string& path : options.statistics_files) {
    if (!earlier) earlier = Statistics{.model = ModelFingerprint(graph)};
    OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
    OCTET_ASSIGN_OR_RETURN(const Statistics loaded,
                           WithContext(ParseStatistics(file->bytes()), path));
    OCTET_RETURN_IF_ERROR(WithContext(earlier->Merge(loaded), path));
  }
  const bool saves = !options.save_statistics.empty();
  OCTET_REQUIRE(!saves || data != nullptr || earlier,
                "there are no statistics to save without data; give --data");
  OCTET_ASSIGN_OR_RETURN(Calibration calibration,
                         Calibrate(graph, data, SettingsOf(options),
                                   {options.threads, options.progress}, std::move(earlier)));
  if (saves) {
    OCTET_RETURN_IF_ERROR(Team::Current().OnLeader([&] {
      return WriteFile(options.save_statistics, SerializeStatistics(calibration.all_statistics()));
    }));
  }
  return calibration;
}

absl::StatusOr<QuantizedModel> QuantizeWeightsAsAsked(Graph graph, const Dataset* data,
                                                      const QuantizeOptions& options) {
  OCTET_ASSIGN_OR_RETURN(QuantizedModel result,
                         QuantizeWeightsOnly(std::move(graph), data, SettingsOf(options),
                                             {options.threads, options.progress}));
  for (const auto& [key, value] : options.metadata) result.graph.metadata[key] = value;
  return result;
}

void AddOutputSqnr(const Calibration& calibration, std::vector<LayerReport>& layers) {
  for (LayerReport& layer : layers) {
    const auto found = calibration.layer_sqnr_db.find(layer.name);
    if (found != calibration.layer_sqnr_db.end()) layer.output_sqnr_db = found->second;
  }
}

absl::StatusOr<QuantizedModel> FinishModel(const Calibration& calibration,
                                           const QuantizeOptions& options) {
  const FloatModel& model = *calibration.model;
  const QuantPlan& plan = calibration.plan;
  OCTET_ASSIGN_OR_RETURN(
      QuantizedModel result,
      ModelBuilder(model, calibration.moments, options.threads).BuildWithReport(plan));
  AddOutputSqnr(calibration, result.report.layers);
  if (std::ranges::none_of(plan.layers, [](const auto& entry) { return entry.second.is_int8(); }))
    result.report.warnings.emplace_back(
        "no layer was quantized, so the model computes in float as before");
  if (plan.format == ModelFormat::kQOperator) ConvertToQLinear(result.graph);
  result.graph.metadata[kWorstLayersKey] = RecordWorstLayers(result.report.layers);
  for (const auto& [key, value] : options.metadata) result.graph.metadata[key] = value;
  return result;
}

}  // namespace octet::internal
