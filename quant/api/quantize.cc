#include "octet/quantize.h"

#include <utility>

#include "engine/api/boundary.h"
#include "graph/onnx/export.h"
#include "quant/api/evaluation/loaded_model.h"
#include "quant/api/evaluation/output_path.h"
#include "quant/api/quantizer.h"
#include "quant/api/report.h"
#include "quant/data/sources/open.h"
#include "quant/recipe/record.h"
#include "quant/recipe/rules.h"
#include "quant/recipe/yaml.h"

namespace octet {
namespace internal {
namespace {

absl::StatusOr<QuantizeReport> QuantizeFile(const std::string& model_path, const Data& given_data,
                                            const std::string& output_path,
                                            const QuantizeOptions& given_options) {
  const Data data = DataToCalibrate(given_data, given_options);
  QuantizeOptions options = given_options;
  std::vector<std::string> warnings;
  OCTET_RETURN_IF_ERROR(CheckNeedsNoTraining(options, warnings));
  OCTET_RETURN_IF_ERROR(CheckOptions(options));
  OCTET_RETURN_IF_ERROR(
      CheckOutputFiles({output_path, options.save_statistics, options.report_path},
                       InputPaths(model_path, data, options)));
  OCTET_ASSIGN_OR_RETURN(const Graph graph, LoadGraph(model_path));
  OCTET_RETURN_IF_ERROR(ExpandRecipeRules(model_path, graph, options, warnings));
  OpenedData opened;
  if (HasSamples(data)) {
    OCTET_ASSIGN_OR_RETURN(opened, OpenData(data, graph.inputs, graph.metadata));
  }
  if (!opened.preprocess_record.empty())
    options.metadata[kPreprocessKey] = opened.preprocess_record;
  const Dataset* dataset = opened.dataset.get();
  OCTET_ASSIGN_OR_RETURN(Calibration calibration,
                         WithContext(Calibrate(graph, dataset, options), model_path));
  OCTET_RETURN_IF_ERROR(RepeatTuning(options, calibration));
  options.metadata[kRecipeKey] = ToYaml(RecordRecipe(given_options, data, opened, calibration));
  OCTET_ASSIGN_OR_RETURN(QuantizedModel model,
                         WithContext(FinishModel(calibration, options), model_path));
  OCTET_RETURN_IF_ERROR(ExportModelFile(model.graph, output_path));
  warnings.insert(warnings.end(), opened.notes.begin(), opened.notes.end());
  model.report.warnings.insert(model.report.warnings.begin(), warnings.begin(), warnings.end());
  if (!options.report_path.empty()) {
    if (dataset != nullptr)
      OCTET_RETURN_IF_ERROR(
          MeasureLayerErrors(calibration, *dataset, {options.threads, options.progress}));
    OCTET_RETURN_IF_ERROR(
        WriteReport(options.report_path, {model_path, output_path, calibration, model.report,
                                          dataset, options.threads, options.backend}));
  }
  return std::move(model.report);
}

}  // namespace
}  // namespace internal

Result<QuantizeReport> Quantize(const std::string& model_path, const Data& data,
                                const std::string& output_path, const QuantizeOptions& options) {
  return internal::AtBoundary(
      [&] { return internal::QuantizeFile(model_path, data, output_path, options); });
}

}  // namespace octet
