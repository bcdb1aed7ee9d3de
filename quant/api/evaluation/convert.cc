#include "engine/api/boundary.h"
#include "graph/passes/precision.h"
#include "octet/inspect.h"
#include "quant/api/evaluation/file_job.h"

namespace octet {

Result<void> Convert(const std::string& model_path, FloatPrecision precision,
                     const std::string& output_path) {
  return internal::AtBoundary([&]() -> absl::Status {
    internal::FileJob job;
    OCTET_RETURN_IF_ERROR(job.Start({model_path}));
    OCTET_RETURN_IF_ERROR(job.PlanModel(output_path));
    OCTET_ASSIGN_OR_RETURN(internal::Graph graph, job.Load());
    if (precision == FloatPrecision::kBFloat16) {
      internal::ConvertToBFloat16(graph);
    } else {
      internal::ConvertToFloat32(graph);
    }
    return job.Write(std::move(graph));
  });
}

}  // namespace octet
