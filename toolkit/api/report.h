// Measuring what the HTML report on a quantized model shows.
#ifndef OCTET_TOOLKIT_API_REPORT_H_
#define OCTET_TOOLKIT_API_REPORT_H_

#include <string>

#include "octet/tune.h"
#include "quant/algorithms/calibration.h"
#include "toolkit/api/file_job.h"

namespace octet::internal {

struct ReportSubject {
  const FileJob& job;              // It has written the model.
  const Calibration* calibration;  // Null if only the weights are quantized.
  const QuantizeReport& layers;
  const ModelCheck& check;
  const Dataset* data = nullptr;  // Without it, random inputs are profiled.
  int threads = 0;
  Backend backend = Backend::kAuto;
  double working_seconds = 0;  // What making the model took. The profiles get a small share of it.
  const TuneReport* tuning = nullptr;
};

// Profiles both models, and writes the page whole or not at all.
absl::Status WriteReport(const std::string& path, const ReportSubject& subject);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_REPORT_H_
