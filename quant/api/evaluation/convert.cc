#include "engine/api/boundary.h"
#include "graph/onnx/export.h"
#include "graph/passes/precision.h"
#include "octet/inspect.h"
#include "quant/api/evaluation/loaded_model.h"
#include "quant/api/evaluation/output_path.h"

namespace octet {

Result<void> Convert(const std::string& model_path, FloatPrecision precision,
                     const std::string& output_path) {
  return internal::AtBoundary([&]() -> absl::Status {
    OCTET_RETURN_IF_ERROR(internal::CheckOutputFile(output_path, {model_path}));
    OCTET_ASSIGN_OR_RETURN(internal::Graph graph, internal::LoadGraph(model_path));
    if (precision == FloatPrecision::kBFloat16) {
      internal::ConvertToBFloat16(graph);
    } else {
      internal::ConvertToFloat32(graph);
    }
    return internal::ExportModelFile(graph, output_path);
  });
}

}  // namespace octet
