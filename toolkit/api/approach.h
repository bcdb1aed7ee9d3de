// What `calibrate` asks of a quantizer, whether that rounds activations or weights alone.
#ifndef OCTET_TOOLKIT_API_APPROACH_H_
#define OCTET_TOOLKIT_API_APPROACH_H_

#include <memory>
#include <string>
#include <string_view>

#include "octet/evaluate.h"
#include "octet/quantize.h"
#include "quant/algorithms/calibration.h"

namespace octet::internal {

// For one model. Quantize comes first.
class ModelQuantizer {
 public:
  // The options' recipe rules have been expanded.
  static std::unique_ptr<ModelQuantizer> For(QuantizeOptions options);
  virtual ~ModelQuantizer() = default;

  // `graph` has been simplified. `data` may be null, and must outlive the quantizer.
  virtual absl::StatusOr<QuantizedModel> Quantize(Graph graph, const Dataset* data) = 0;

  // What a warning calls the result.
  virtual std::string_view kind() const = 0;
  // How many samples keep the closing comparison short.
  virtual int64_t SamplesToCheck(const QuantizeReport& report) const = 0;

  // These two may try single layers on a few samples of `data`, for about `seconds`.
  // The end of the warning about a bad verdict: its cause, and a remedy.
  virtual absl::StatusOr<std::string> Blame(Verdict verdict, const Data& data, double seconds) = 0;
  // Adds each layer's error to the calibration, if there is one.
  virtual absl::Status MeasureLayers(const Data& data, double seconds) = 0;

  // What it learned of the activations; null if it leaves them in float.
  virtual const Calibration* calibration() const = 0;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_APPROACH_H_
