#include "quant/api/quantizer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "graph/base/files.h"
#include "quant/api/evaluation/worst_layers.h"
#include "quant/calibration/statistics_file.h"
#include "quant/qdq/names.h"

namespace octet::internal {
namespace {

std::string DescribeSettings(const QuantizeOptions& options, const QuantPlan& plan,
                             int64_t samples) {
  return absl::StrFormat(
      R"({"version":1,"approach":"%s","method":"%s","percentile":%g,"effort":"%s","target":"%s",)"
      R"("format":"%s","types":"%s","weight_bits":%d,"activation_bits":%d,"samples":%d,)"
      R"("clipping_weight":%g,"balance_channels":%v,"correct_bias":%v,"error_feedback":%v})",
      NameIn(kApproaches, options.approach), NameIn(kRangeMethods, options.method), plan.percentile,
      NameIn(kEfforts, options.effort), NameIn(kTargets, plan.target),
      NameIn(kModelFormats, plan.format), NameIn(kIntegerTypes, plan.types), options.weight_bits,
      options.activation_bits, samples, plan.clipping_weight, plan.algorithms.balance_channels,
      plan.algorithms.correct_bias, plan.algorithms.error_feedback);
}

}  // namespace

absl::StatusOr<QuantizedModel> FinishModel(const Calibration& calibration,
                                           const QuantizeOptions& options) {
  const FloatModel& model = *calibration.model;
  QuantPlan plan = calibration.plan;
  OCTET_ASSIGN_OR_RETURN(
      QuantizedModel result,
      ModelBuilder(model, calibration.moments, options.threads).BuildWithReport(plan));
  for (LayerReport& layer : result.report.layers) {
    if (const auto found = calibration.layer_sqnr_db.find(layer.name);
        found != calibration.layer_sqnr_db.end())
      layer.output_sqnr_db = found->second;
  }
  if (std::ranges::none_of(plan.layers, [](const auto& entry) { return entry.second.is_int8(); }))
    result.report.warnings.emplace_back(
        "no layer was quantized, so the model computes in float as before");
  plan.algorithms.error_feedback = plan.algorithms.error_feedback && !calibration.moments.empty();
  result.graph.metadata[kSettingsKey] = DescribeSettings(options, plan, model.statistics().samples);
  result.graph.metadata[kWorstLayersKey] = RecordWorstLayers(result.report.layers);
  for (const auto& [key, value] : options.metadata) result.graph.metadata[key] = value;
  if (!options.save_statistics.empty())
    OCTET_RETURN_IF_ERROR(
        WriteFile(options.save_statistics, SerializeStatistics(model.statistics())));
  return result;
}

absl::StatusOr<QuantizedModel> QuantizeGraph(const Graph& graph, const Dataset* data,
                                             const QuantizeOptions& options) {
  OCTET_ASSIGN_OR_RETURN(const Calibration calibration, Calibrate(graph, data, options));
  return FinishModel(calibration, options);
}

}  // namespace octet::internal
