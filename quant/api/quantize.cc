#include "octet/quantize.h"

#include "engine/api/boundary.h"
#include "quant/api/quantize_run.h"

namespace octet {

Result<QuantizeReport> Quantize(const std::string& model_path, const Data& data,
                                const std::string& output_path, const QuantizeOptions& options) {
  return internal::AtBoundary([&]() -> absl::StatusOr<QuantizeReport> {
    internal::QuantizeRun run(data, options);
    OCTET_RETURN_IF_ERROR(run.WriteModel(model_path, output_path));
    if (!options.report_path.empty()) OCTET_RETURN_IF_ERROR(run.CheckModel());
    OCTET_RETURN_IF_ERROR(run.WriteReport());
    return run.report();
  });
}

}  // namespace octet
