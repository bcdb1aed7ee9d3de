// The HTML report on a quantized model.
#ifndef OCTET_QUANT_API_REPORT_H_
#define OCTET_QUANT_API_REPORT_H_

#include <string>

#include "octet/tune.h"
#include "quant/algorithms/calibration.h"
#include "quant/api/evaluation/file_job.h"
#include "quant/api/verdict.h"

namespace octet::internal {

struct ReportSubject {
  const FileJob& job;  // It has written the model.
  const Calibration& calibration;
  QuantizeReport layers;
  const Check& check;
  const Dataset* data = nullptr;  // Without it, random inputs are profiled.
  int threads = 0;
  Backend backend = Backend::kAuto;
  double working_seconds = 0;  // What making the model took. The profiles get a small share of it.
  const TuneReport* tuning = nullptr;
};

// Profiles both models, and writes the page whole or not at all.
absl::Status WriteReport(const std::string& path, ReportSubject subject);

// The median milliseconds of each node's kernels, with the conversions of its inputs.
absl::StatusOr<std::map<std::string, double>> ProfileByNode(const LoadedModel& model,
                                                            std::span<const Tensor> inputs,
                                                            double seconds);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_REPORT_H_
