// The HTML report on a quantized model.
#ifndef OCTET_TOOLKIT_REPORT_QUANTIZE_PAGE_H_
#define OCTET_TOOLKIT_REPORT_QUANTIZE_PAGE_H_

#include <string>

#include "octet/tune.h"
#include "toolkit/report/layers.h"

namespace octet::internal {

struct QuantizeFindings {
  std::string file_name;
  QuantizeReport report;
  const ModelCheck& check;             // With an evaluation.
  const FloatModel* model = nullptr;   // For its histograms, if it has any.
  const TuneReport* tuning = nullptr;  // If the model was tuned.
  int64_t float_bytes = 0;
  int64_t bytes = 0;
  std::string cpu;
  int threads = 0;
  LayerTimes times;
};

std::string QuantizePage(const QuantizeFindings& findings);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_REPORT_QUANTIZE_PAGE_H_
