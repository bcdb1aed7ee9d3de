#include "octet/quantize.h"

#include <filesystem>
#include <utility>

#include "engine/api/boundary.h"
#include "graph/onnx/export.h"
#include "quant/api/evaluation/loaded_model.h"
#include "quant/api/evaluation/output_path.h"
#include "quant/api/quantizer.h"
#include "quant/data/sources/open.h"

namespace octet {
namespace internal {
namespace {

absl::Status CheckPaths(const std::string& model_path, const Data& data,
                        const std::string& output_path, const QuantizeOptions& options) {
  std::vector<std::string> inputs = options.statistics_files;
  inputs.insert(inputs.end(), {model_path, data.path});
  OCTET_RETURN_IF_ERROR(CheckOutputFile(output_path, inputs));
  if (options.save_statistics.empty()) return absl::OkStatus();
  OCTET_REQUIRE(
      std::filesystem::weakly_canonical(std::filesystem::absolute(options.save_statistics)) !=
          std::filesystem::weakly_canonical(std::filesystem::absolute(output_path)),
      output_path, ": is named for both the model and the statistics; choose two files");
  return CheckOutputFile(options.save_statistics, inputs);
}

absl::StatusOr<QuantizeReport> QuantizeFile(const std::string& model_path, const Data& data,
                                            const std::string& output_path,
                                            QuantizeOptions options) {
  OCTET_RETURN_IF_ERROR(CheckOptions(options));
  OCTET_RETURN_IF_ERROR(CheckPaths(model_path, data, output_path, options));
  OCTET_ASSIGN_OR_RETURN(const Graph graph, LoadGraph(model_path));
  OpenedData opened;
  if (HasSamples(data)) {
    OCTET_ASSIGN_OR_RETURN(opened, OpenData(data, graph.inputs, graph.metadata));
  }
  if (!opened.preprocess_record.empty())
    options.metadata[kPreprocessKey] = opened.preprocess_record;
  OCTET_ASSIGN_OR_RETURN(
      QuantizedModel model,
      WithContext(QuantizeGraph(graph, opened.dataset.get(), options), model_path));
  OCTET_RETURN_IF_ERROR(ExportModelFile(model.graph, output_path));
  model.report.warnings.insert(model.report.warnings.begin(), opened.notes.begin(),
                               opened.notes.end());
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
