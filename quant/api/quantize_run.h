// octet::Quantize in steps, between which a command can speak.
#ifndef OCTET_QUANT_API_QUANTIZE_RUN_H_
#define OCTET_QUANT_API_QUANTIZE_RUN_H_

#include <string>

#include "quant/api/blame.h"
#include "quant/api/evaluation/file_job.h"
#include "quant/api/verdict.h"

namespace octet::internal {

// Call the steps in their order.
class QuantizeRun {
 public:
  // Without `eval_data`, the check uses some of the calibration samples.
  QuantizeRun(const Data& data, QuantizeOptions options, Data eval_data = {},
              EvaluateOptions evaluation = {});

  // Faults in the paths and the data show before the work, and before any file is replaced.
  absl::Status WriteModel(const std::string& model_path, const std::string& output_path);
  // Runs both models. A failure to do so is only a warning.
  absl::Status CheckModel();
  // If the options ask for one. It takes less time than the steps before.
  absl::Status WriteReport();

  const QuantizeReport& report() const { return report_; }
  const Check& check() const { return check_; }

 private:
  absl::Status OpenEvalData(const Graph& graph);
  absl::StatusOr<std::vector<Sensitivity>> MeasureLayers(double seconds, double least_share);
  absl::StatusOr<std::string> Blame();

  const Stopwatch watch_;
  const Data data_;
  const QuantizeOptions options_;
  const Data eval_data_;
  EvaluateOptions evaluation_;
  FileJob job_;
  OpenedData opened_;
  Calibration calibration_;
  QuantizeReport report_;
  Data check_data_;
  Check check_;
  double working_seconds_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_QUANTIZE_RUN_H_
