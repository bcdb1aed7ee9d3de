// The HTML report on a quantized model.
#ifndef OCTET_QUANT_API_REPORT_H_
#define OCTET_QUANT_API_REPORT_H_

#include <string>

#include "octet/tune.h"
#include "quant/algorithms/calibration.h"
#include "quant/api/evaluation/loaded_model.h"

namespace octet::internal {

struct ReportSubject {
  std::string model_path;
  std::string output_path;  // Already written.
  const Calibration& calibration;
  QuantizeReport layers;
  const Dataset* data = nullptr;  // Without it, accuracy is not shown and random inputs are timed.
  int threads = 0;
  Backend backend = Backend::kAuto;
  const TuneReport* tuning = nullptr;
};

// Runs both models to compare their outputs and times, and writes the page whole or not at all.
absl::Status WriteReport(const std::string& path, ReportSubject subject);

// The median milliseconds of each node's kernels, with the conversions of its inputs.
absl::StatusOr<std::map<std::string, double>> ProfileByNode(const LoadedModel& model,
                                                            std::span<const Tensor> inputs,
                                                            double seconds);

// Measures the output error of the layers that cause most of it, for `layer_sqnr_db`. Its cost is
// bounded at about a minute.
absl::Status MeasureLayerErrors(Calibration& calibration, const Dataset& data,
                                const Workspace& workspace);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_REPORT_H_
