#include "quant/api/quantizer.h"

#include <algorithm>
#include <utility>

#include "graph/passes/qoperator.h"
#include "quant/api/evaluation/worst_layers.h"

namespace octet::internal {

absl::StatusOr<QuantizedModel> FinishModel(const Calibration& calibration,
                                           const QuantizeOptions& options) {
  const FloatModel& model = *calibration.model;
  const QuantPlan& plan = calibration.plan;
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
  if (plan.format == ModelFormat::kQOperator) ConvertToQLinear(result.graph);
  result.graph.metadata[kWorstLayersKey] = RecordWorstLayers(result.report.layers);
  for (const auto& [key, value] : options.metadata) result.graph.metadata[key] = value;
  return result;
}

}  // namespace octet::internal
